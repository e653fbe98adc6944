/** What `assess` takes, from the ways in which people write where a model is. */
export function parseAddress(pasted: string): string {
  const onHub = pasted.replace(/^(https?:\/\/)?(www\.)?(huggingface|hf)\.co\//, '');
  if (pasted.startsWith('hf:')) return pasted;
  if (/^[\w-]+\/[\w.-]+(\/tree\/main)?\/?$/.test(onHub) && !onHub.endsWith('.onnx'))
    return `hf:${onHub.split('/', 2).join('/')}`;
  // People copy the address of a file's page, where "resolve" gives the file.
  if (onHub !== pasted) return `https://huggingface.co/${onHub.replace(/^([^/]+\/[^/]+)\/blob\//, '$1/resolve/')}`;
  if (/^https?:\/\//.test(pasted) && URL.canParse(pasted)) return pasted;
  throw new Error(`${JSON.stringify(pasted)} is no web address: it must start with https://.`);
}

/** The ends of the addresses, with as many folders as it takes to tell them apart. */
export function shortNames(addresses: string[]): string[] {
  const paths = addresses.map((address) =>
    address
      .replace(/[?#].*/, '')
      .replace('/resolve/main', '')
      .split('/'),
  );
  const ends = (count: number) => paths.map((path) => path.slice(-count).join('/'));
  const distinct = new Set(paths.map(String)).size;
  let count = 1;
  while (new Set(ends(count)).size < distinct) count++;
  return ends(count);
}
