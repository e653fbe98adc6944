import { WeftError } from '../errors.js';

/** Gives objects the small numbers by which the core knows them. 0 is never one. */
export class Handles<T> {
  private readonly items: (T | undefined)[] = [undefined];
  private readonly vacant: number[] = [];

  add(item: T): number {
    const id = this.vacant.pop() ?? this.items.length;
    this.items[id] = item;
    return id;
  }

  get(id: number): T {
    const item = this.items[id];
    if (item !== undefined) return item;
    throw new WeftError('internal', 'internal error: expected a live handle; please report this with the model');
  }

  remove(id: number): T | undefined {
    const item = this.items[id];
    if (item !== undefined) this.vacant.push(id);
    this.items[id] = undefined;
    return item;
  }
}
