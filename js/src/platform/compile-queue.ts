import type { Compile } from '../gpu/pipelines.js';
import { ShaderMemory } from './shader-memory.js';

/** Further devices like the one in use, where they would help. */
export interface SpareDevices {
  readonly count: number;
  open(): Promise<GPUDevice>;
}

interface Job {
  readonly compile: Compile;
  /** The shader's length. */
  readonly size: number;
  readonly settle: (pipeline: Promise<GPUComputePipeline>) => void;
  /** Whether a helper has compiled it, so that the driver has it ready. */
  isCached?: boolean;
}

const THREADS_PER_DEVICE = 2;
/** Enough to keep Dawn's threads busy while this one is not there to hand them more. */
const MOST_IN_FLIGHT = 5;
/** About what it takes to open and destroy a device. */
const DEVICE_MS = 80;
const REVIEW_MS = 25;

/** Such shaders take next to no time, and uploads wait for those among them that pack weights. */
const isTiny = (job: Job) => job.size < 4096;
const rankOf = (job: Job) => (job.isCached ? 0 : isTiny(job) ? Number.POSITIVE_INFINITY : job.size);
const sizeOf = (jobs: Iterable<Job>) => Array.from(jobs).reduce((sum, job) => sum + (job.isCached ? 0 : job.size), 0);

/**
 * Dawn compiles on two threads for each device, however many cores there are. When a long queue moves slowly, this opens
 * more devices. They fill the driver's cache, so the device in use finds those pipelines ready. Where that fails, loading
 * only takes longer. Each thread takes the longest shader left, so that none is busy long after the others.
 */
export class CompileQueue {
  /** The tiny ones as they came, then the others from the longest on, and last the cached ones. */
  private readonly waiting: Job[] = [];
  private readonly long = new Set<Job>();
  private readonly short = new Set<Job>();
  private readonly memory = new ShaderMemory();
  private helpers = 0;
  private finishedSize = 0;
  private isWatching = false;

  constructor(
    private readonly device: GPUDevice,
    private readonly spare: SpareDevices,
  ) {}

  add(compile: Compile, size: number): Promise<GPUComputePipeline> {
    return new Promise((settle) => {
      const added = { compile, size, settle };
      this.waiting.splice(this.waiting.filter((job) => rankOf(job) >= rankOf(added)).length, 0, added);
      // A plan's shaders all come at once.
      queueMicrotask(() => this.feed());
    });
  }

  private async compileOn(device: GPUDevice, job: Job): Promise<GPUComputePipeline> {
    this.memory.makeRoomFor(job.size);
    return job.compile(device);
  }

  /** Only short ones wait inside Dawn, where no helper can take them. */
  private feed(): void {
    while (this.waiting.length > 0 && this.long.size + this.short.size < MOST_IN_FLIGHT) {
      const isTinyNext = isTiny(this.waiting[0] as Job);
      const kind = isTinyNext || this.long.size >= THREADS_PER_DEVICE ? this.short : this.long;
      const job = (isTinyNext || kind === this.long ? this.waiting.shift() : this.waiting.pop()) as Job;
      const pipeline = this.compileOn(this.device, job);
      const finish = () => {
        this.finishedSize += job.size;
        kind.delete(job);
        this.feed();
      };
      kind.add(job);
      job.settle(pipeline);
      pipeline.then(finish, finish);
    }
    if (!this.isWatching) void this.watch();
  }

  private async watch(): Promise<void> {
    const started = performance.now();
    this.isWatching = true;
    this.finishedSize = 0;
    while (this.waiting.length > 0 && this.spare.count > 0) {
      await new Promise((resolve) => setTimeout(resolve, REVIEW_MS));
      if (this.wouldAnotherPay(performance.now() - started)) void this.help();
    }
    this.isWatching = false;
  }

  private wouldAnotherPay(elapsedMs: number): boolean {
    // What is being compiled counts as half done.
    const remainingMs = (elapsedMs * sizeOf(this.waiting)) / (this.finishedSize + sizeOf(this.long) / 2);
    const savedMs = remainingMs / (this.helpers + 1) - remainingMs / (this.helpers + 2);
    return this.helpers < this.spare.count && savedMs > DEVICE_MS;
  }

  private async help(): Promise<void> {
    this.helpers++;
    // A helper that failed stays counted, so that it is not tried over and over.
    const device = await this.spare.open().catch(() => undefined);
    if (!device) return;
    const work = async () => {
      while (this.waiting[0] && !this.waiting[0].isCached) {
        const job = this.waiting.shift() as Job;
        await this.compileOn(device, job).catch(() => {});
        this.waiting.push({ ...job, isCached: true });
        this.feed();
      }
    };
    await Promise.all(Array.from({ length: THREADS_PER_DEVICE }, work));
    device.destroy();
    this.helpers--;
  }
}
