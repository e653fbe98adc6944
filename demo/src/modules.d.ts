declare module '*?url' {
  const url: string;
  export default url;
}

// Its own declarations are for the name onnxruntime-web, which here means Weft.
declare module 'weft-ort-web/webgpu' {
  export const env: { wasm: { wasmBinary?: ArrayBuffer }; versions: { common: string } };
}
