import { Queue } from './queue.js';

/** An app that has made no call for this long is taken to be idle. */
const QUIET_MS = 300;
/** Between two pieces of work, for the page's own events and for shaders to compile. */
const GAP_MS = 4;

/** Of any session, since they share the thread and the GPU. */
let latestCall = 0;

export interface Improvable {
  canImprove(): boolean;
  /** Does a few milliseconds of work. */
  improve(): Promise<unknown>;
}

/** A session's queue of calls, which gives the session's background work turns of its own while the app is idle. */
export class IdleWork {
  readonly queue = new Queue(() => this.onEmpty());
  private timer: ReturnType<typeof setTimeout> | undefined;
  private isOwnTurn = false;
  private isStopped = false;

  constructor(private readonly session: Improvable) {}

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.timer);
  }

  private onEmpty(): void {
    if (!this.isOwnTurn) latestCall = performance.now();
    this.isOwnTurn = false;
    this.schedule();
  }

  private schedule(): void {
    if (this.timer !== undefined || this.isStopped || !this.session.canImprove()) return;
    this.timer = setTimeout(() => this.takeTurn(), Math.max(latestCall + QUIET_MS - performance.now(), GAP_MS));
    // Node need not stay alive for it.
    Object(this.timer).unref?.();
  }

  private takeTurn(): void {
    this.timer = undefined;
    if (!this.queue.isEmpty) return;
    if (performance.now() < latestCall + QUIET_MS) {
      this.schedule();
      return;
    }
    this.isOwnTurn = true;
    // The app's next call meets any trouble of the device's for itself.
    this.queue.add(() => this.session.improve().catch(() => this.stop()));
  }
}
