/** Bytes that follow each other. A download stays in the chunks that it came in, since joining them takes longer than it. */
export type Pieces<Memory extends ArrayBufferLike = ArrayBufferLike> = readonly Uint8Array<Memory>[];

export const lengthOf = (pieces: Pieces): number => pieces.reduce((sum, { length }) => sum + length, 0);

export function copyTo(target: Uint8Array, offset: number, pieces: Pieces): void {
  let at = offset;
  for (const piece of pieces) {
    target.set(piece, at);
    at += piece.length;
  }
}

export function joined<Memory extends ArrayBufferLike>(pieces: Pieces<Memory>): Uint8Array<Memory | ArrayBuffer> {
  if (pieces.length === 1) return pieces[0] as Uint8Array<Memory>;
  const whole = new Uint8Array(lengthOf(pieces));
  copyTo(whole, 0, pieces);
  return whole;
}

export function between<Memory extends ArrayBufferLike>(pieces: Pieces<Memory>, start: number, end: number) {
  const found: Uint8Array<Memory>[] = [];
  let at = 0;
  for (const piece of pieces) {
    if (at < end && at + piece.length > start) found.push(piece.subarray(Math.max(start - at, 0), end - at));
    at += piece.length;
  }
  return found;
}
