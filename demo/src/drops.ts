import { byId } from './dom.js';
import type { FilesHandler } from './model-files.js';

export interface DropTargets {
  race: FilesHandler;
  profile: FilesHandler;
  assess(address: string): void;
}

/** Whatever is dropped, and wherever, goes to a section, which scrolls into view. */
export function takeDrops(targets: DropTargets): void {
  for (const type of ['dragover', 'dragleave', 'drop']) {
    addEventListener(type, () => byId('drop').classList.toggle('over', type === 'dragover'));
  }
  addEventListener('drop', ({ dataTransfer, target }) => {
    if (!dataTransfer) return;
    const files = Array.from(dataTransfer.files);
    const folder = Array.from(dataTransfer.items, (item) => item.webkitGetAsEntry()).find(
      (entry) => entry?.isDirectory,
    );
    const isForRace = target instanceof Node && byId('race-section').contains(target);
    const section = files.length === 0 ? 'assess' : isForRace ? 'race' : 'profile';
    if (section === 'assess') {
      targets.assess(dataTransfer.getData('text/uri-list') || dataTransfer.getData('text/plain'));
    } else {
      targets[section](() => {
        if (folder) throw new Error(`${JSON.stringify(folder.name)} is a folder.`);
        return files;
      });
    }
    byId(`${section}-section`).scrollIntoView();
  });
}
