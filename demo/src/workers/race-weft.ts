import wasm from 'weft-onnx/weft.wasm?url';
import { enter } from './contestant.js';

enter(async () => {
  const weft = await import('weft-onnx');
  weft.env.weft.handOver = 'never';
  weft.env.weft.wasm = await (await fetch(wasm)).arrayBuffer();
  return [weft, weft.env.versions.weft];
});
