// CLIP's tokenizer. Stable Diffusion's folders have its two tables, and lack the tokenizer.json that libraries read.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const LENGTH = 77;
const WORDS = /'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+/gu;

// Each byte is spelled as a visible character.
let spare = 256;
const isVisible = (byte) => (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
const LETTERS = Array.from({ length: 256 }, (_, byte) => String.fromCharCode(isVisible(byte) ? byte : spare++));

function piecesOf(word, ranks) {
  const pieces = Array.from(Buffer.from(word), (byte) => LETTERS[byte]);
  pieces[pieces.length - 1] += '</w>';
  for (;;) {
    const order = pieces.slice(1).map((piece, i) => ranks.get(`${pieces[i]} ${piece}`) ?? Infinity);
    const first = Math.min(...order);
    if (first === Infinity) return pieces;
    const at = order.indexOf(first);
    pieces.splice(at, 2, pieces[at] + pieces[at + 1]);
  }
}

/** Gives a function from a text to its 77 token numbers. */
export function clipTokenizer(folder) {
  const read = (name) => readFileSync(join(folder, name), 'utf8');
  const numbers = JSON.parse(read('vocab.json'));
  const ranks = new Map(Array.from(read('merges.txt').split(/\r?\n/), (pair, rank) => [pair, rank]));
  const special = 'special_tokens_map.json';
  const { pad_token: pad = '<|endoftext|>' } = existsSync(join(folder, special)) ? JSON.parse(read(special)) : {};
  return (text) => {
    const pieces = (text.normalize().toLowerCase().match(WORDS) ?? []).flatMap((word) => piecesOf(word, ranks));
    const tokens = ['<|startoftext|>', ...pieces.slice(0, LENGTH - 2), '<|endoftext|>'];
    return Array.from({ length: LENGTH }, (_, i) => numbers[tokens[i] ?? pad.content ?? pad]);
  };
}
