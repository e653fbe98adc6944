import { perform } from './tasks.mjs';

const [library, request] = process.argv.slice(2);
console.log(JSON.stringify(await perform(await import(library), JSON.parse(request))));
