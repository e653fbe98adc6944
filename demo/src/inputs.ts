import { type Feeds, Tensor, type ValueMetadata } from 'weft-onnx';
import { byId, element, table } from './dom.js';
import { countElements, likelySize } from './sizes.js';

function numberField(label: string, properties: Record<string, string | boolean>): HTMLInputElement {
  return Object.assign(element('input'), { type: 'number', ariaLabel: label }, properties);
}

/** Shows a field for each free dimension and each input's value. The result makes feeds from what they hold. */
export function showInputs(metadata: readonly ValueMetadata[]): () => Feeds {
  const dimensions = new Map<string, HTMLInputElement>();
  const inputs = metadata.map((input) => {
    if (!input.isTensor || input.type === 'string') {
      throw new Error(`The input ${JSON.stringify(input.name)} is not a tensor of numbers, so it cannot be generated.`);
    }
    const shape = input.shape.map((size, axis) => {
      if (typeof size === 'number') return size;
      const name = size || `${input.name}[${axis}]`;
      const value = String(likelySize(size, axis, input.shape.length));
      if (!dimensions.has(name)) dimensions.set(name, numberField(name, { value, min: '0', required: true }));
      return name;
    });
    // Random integers would be out of range as indices, and 1 also suits a mask.
    const kind = input.type.startsWith('float')
      ? { placeholder: 'random', step: 'any' }
      : { value: '1', required: true };
    return { ...input, shape, fill: numberField(`Value of ${input.name}`, kind) };
  });

  const rows = inputs.map(({ name, type, shape, fill }) => [name, `${type}[${shape.join(', ')}]`, fill]);
  byId('input-list').replaceChildren(table('inputs', ['Input', 'Type', 'Filled with'], rows));
  byId('dimensions').replaceChildren(...[...dimensions].map(([name, field]) => element('label', '', name, field)));

  function generate({ name, type, shape, fill }: (typeof inputs)[number]): [string, Tensor] {
    const dims = shape.map((size) => (typeof size === 'number' ? size : Number(dimensions.get(size)?.value)));
    const length = countElements(name, dims);
    const constant = fill.valueAsNumber;
    const data = Array.from({ length }, () => (Number.isNaN(constant) ? Math.random() * 2 - 1 : constant));
    return [name, new Tensor(type, data, dims)];
  }
  return () => Object.fromEntries(inputs.map(generate));
}
