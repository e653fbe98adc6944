import Ocr from '@gutenye/ocr-node';

export async function load({ folder }) {
  const ocr = await Ocr.create();
  return async () => {
    const lines = await ocr.detect(`${folder}/text.png`);
    return { data: lines.map(({ mean }) => mean), exact: lines.map(({ text, box }) => [text, box]) };
  };
}
