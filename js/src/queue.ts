/** Performs tasks one after another. One that finds the queue empty starts at once. */
export class Queue {
  /** Settles once every task added so far has ended. Undefined while there is none. */
  private busy: Promise<void> | undefined;

  /** `onEmpty` hears whenever the last task has ended. */
  constructor(private readonly onEmpty?: () => void) {}

  get isEmpty(): boolean {
    return this.busy === undefined;
  }

  add<T>(task: () => Promise<T>): Promise<T> {
    const result = this.busy ? this.busy.then(task) : task();
    const leave = () => {
      if (this.busy !== busy) return;
      this.busy = undefined;
      this.onEmpty?.();
    };
    const busy = result.then(leave, leave);
    this.busy = busy;
    return result;
  }
}
