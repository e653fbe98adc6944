/** Strings become text nodes, so names from a model or a file can never become markup. */
export type Child = Node | string;

export function element<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, className = '', ...children: Child[]) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function svg(tag: string, attributes: Record<string, string | number>, ...children: Node[]): SVGElement {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no element #${id}`);
  return found as T;
}

export function table(className: string, headings: string[], rows: Child[][]): HTMLElement {
  const cell = (tag: 'th' | 'td', content: Child, column: number) => {
    const made = content instanceof HTMLTableCellElement ? content : element(tag, '', content);
    made.dataset.heading = headings[column];
    return made;
  };
  const row = (tag: 'th' | 'td', cells: Child[]) =>
    element('tr', '', ...cells.map((content, i) => cell(tag, content, i)));
  const body = element('tbody', '', ...rows.map((cells) => row('td', cells)));
  return element('table', className, element('thead', '', row('th', headings)), body);
}

export const notice = (isGood: boolean, text: string): HTMLElement =>
  element('p', `notice ${isGood ? 'hardware' : 'error'}`, element('strong', '', text));

export function onSubmit(id: string, handle: () => void): void {
  byId(id).addEventListener('submit', (event) => {
    event.preventDefault();
    handle();
  });
}

export function figures(entries: Record<string, string>): HTMLElement {
  const tiles = Object.entries(entries).map(([label, value]) =>
    element('div', '', element('dt', '', label), element('dd', '', value)),
  );
  return element('dl', 'figures', ...tiles);
}
