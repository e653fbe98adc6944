// Puts the manual beside the page, so that the site is whole wherever it is served.
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { Marked } from 'marked';

const read = (path) => readFileSync(new URL(`../${path}`, import.meta.url), 'utf8');
const docs = readdirSync(new URL('../docs', import.meta.url)).map((name) => `docs/${name}`);
const FILES = ['README.md', 'CHANGELOG.md', 'bench/README.md', ...docs];
const published = (path) => path.replace(/README\.md(?=#|$)/, 'index.md').replace(/\.md(?=#|$)/, '.html');

/** As GitHub names them, since the pages' links are written for it. */
const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, '')
    .replaceAll(' ', '-');

function render(path) {
  const renderer = {
    heading({ tokens, depth, text }) {
      return `<h${depth} id="${anchorOf(text)}">${this.parser.parseInline(tokens)}</h${depth}>`;
    },
    // The site has no source files to link to.
    link({ href, tokens }) {
      const text = this.parser.parseInline(tokens);
      if (/^(https:|#)/.test(href)) return `<a href="${href}">${text}</a>`;
      const isPublished = FILES.includes(posix.join(posix.dirname(path), href.split('#')[0]));
      return isPublished ? `<a href="${published(href)}">${text}</a>` : text;
    },
  };
  const text = read(path);
  const home = posix.relative(posix.dirname(`manual/${path}`), '.');
  return `<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>${/^# (.*)/.exec(text)[1]}</title><link rel="stylesheet" href="${home}/manual/style.css">
<nav><a href="${home}/index.html">Try Weft</a> <a href="${home}/manual/index.html">Manual</a></nav>
${new Marked({ renderer }).parse(text)}</html>`;
}

export const manual = () => ({
  name: 'manual',
  generateBundle() {
    const emit = (path, source) => this.emitFile({ type: 'asset', fileName: `manual/${published(path)}`, source });
    for (const path of FILES) emit(path, path.endsWith('.md') ? render(path) : read(path));
    emit('style.css', read('demo/src/manual.css'));
  },
});
