/** Further devices like the one in use, where they would help. */
export interface SpareDevices {
  readonly count: number;
  open(): Promise<GPUDevice>;
}

/** Compiles a pipeline on any device. */
type Compile = (device: GPUDevice) => Promise<unknown>;

interface Job {
  readonly compile: Compile;
  readonly size: number;
}

const THREADS_PER_DEVICE = 2;
/** About what it takes to open and destroy a device. */
const DEVICE_MS = 80;
const REVIEW_MS = 25;

/**
 * Dawn compiles on two threads for each device, however many cores there are. When a long queue moves slowly, this opens
 * more devices, which compile it from its far end. That fills the driver's cache, so the device in use finds those
 * pipelines ready when it gets to them. Nothing depends on it: where it fails, loading only takes as long as without.
 */
export class HelperDevices {
  /** What the device in use has yet to finish, and no helper has taken. */
  private readonly queue: Job[] = [];
  private helpers = 0;
  private started = 0;
  private finishedSize = 0;
  private isWatching = false;

  constructor(private readonly spare: SpareDevices) {}

  /** `compiled` is the same work on the device in use. `size` is the shader's length. */
  assist(compile: Compile, size: number, compiled: Promise<unknown>): void {
    const job = { compile, size };
    this.queue.push(job);
    const finish = () => {
      this.finishedSize += size;
      const place = this.queue.indexOf(job);
      if (place >= 0) this.queue.splice(place, 1);
    };
    compiled.then(finish, finish);
    if (!this.isWatching) void this.watch();
  }

  private async watch(): Promise<void> {
    this.isWatching = true;
    this.started = performance.now();
    this.finishedSize = 0;
    while (this.queue.length > 0) {
      await new Promise((resolve) => setTimeout(resolve, REVIEW_MS));
      if (this.wouldAnotherPay()) void this.help();
    }
    this.isWatching = false;
  }

  private wouldAnotherPay(): boolean {
    const sizeOf = (jobs: Job[]) => jobs.reduce((sum, { size }) => sum + size, 0);
    // What is being compiled counts as half done.
    const doneSize = this.finishedSize + sizeOf(this.queue.slice(0, THREADS_PER_DEVICE)) / 2;
    const remainingMs = ((performance.now() - this.started) * sizeOf(this.queue.slice(THREADS_PER_DEVICE))) / doneSize;
    const savedMs = remainingMs / (this.helpers + 1) - remainingMs / (this.helpers + 2);
    return this.helpers < this.spare.count && savedMs > DEVICE_MS;
  }

  private async help(): Promise<void> {
    this.helpers++;
    // A helper that failed stays counted, so that it is not tried over and over.
    const device = await this.spare.open().catch(() => undefined);
    if (!device) return;
    const work = async () => {
      while (this.queue.length > THREADS_PER_DEVICE) await (this.queue.pop() as Job).compile(device).catch(() => {});
    };
    // One more is kept queued, for the times when this thread is busy.
    await Promise.all(Array.from({ length: THREADS_PER_DEVICE + 1 }, work));
    device.destroy();
    this.helpers--;
  }
}
