import { asWeftError, type WeftError } from '../errors.js';

/** The errors of one session's GPU calls, kept until it next waits. Sessions share a device but not their errors. */
export class Faults {
  private checks: Promise<unknown>[] = [];
  private first: WeftError | undefined;

  get clear(): boolean {
    return this.checks.length === 0 && this.first === undefined;
  }

  get hasFailed(): boolean {
    return this.first !== undefined;
  }

  record(error: unknown): void {
    this.first ??= asWeftError(error, 'device', 'WebGPU refused a call');
  }

  /** Records the rejection of `check`, should it come. */
  watch(check: Promise<unknown>): void {
    this.checks.push(check.catch((error) => this.record(error)));
  }

  async take(): Promise<WeftError | undefined> {
    await Promise.all(this.checks.splice(0));
    const { first } = this;
    this.first = undefined;
    return first;
  }
}
