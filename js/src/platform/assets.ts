// Where a page finds the files that it loads later.

export interface OrtAssets {
  readonly script: URL;
  /** Emscripten's JavaScript for the wasm. */
  readonly glue: URL;
  readonly wasm: URL;
}

export interface Assets {
  readonly weftWasm: URL;
  readonly ort: OrtAssets;
}

/** In weft-ort-web/dist/, or a copy of it. */
export function ortAssetsIn(folder: URL): OrtAssets {
  const at = (name: string) => new URL(name, folder);
  return {
    script: at('ort.wasm.min.mjs'),
    glue: at('ort-wasm-simd-threaded.mjs'),
    wasm: at('ort-wasm-simd-threaded.wasm'),
  };
}

/** As they lie in node_modules, seen from a file of js/dist. */
export function installedAssets(file: string | URL): Assets {
  return { weftWasm: new URL('weft.wasm', file), ort: ortAssetsIn(new URL('../../../weft-ort-web/dist/', file)) };
}

/**
 * Bundlers recognise these very expressions, and copy the files. ONNX Runtime's scripts are copied too, and not
 * imported: Vite 7 cannot split a worker's code, and ONNX Runtime's threads each load the script that it is in.
 */
export function bundledAssets(): Assets {
  return {
    weftWasm: new URL('./weft.wasm', import.meta.url),
    ort: {
      script: new URL('./ort-script.js', import.meta.url),
      glue: new URL('./ort-glue.js', import.meta.url),
      wasm: new URL('weft-ort-web/ort-wasm-simd-threaded.wasm', import.meta.url),
    },
  };
}
