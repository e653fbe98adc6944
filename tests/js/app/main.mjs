import { embed } from './embed.mjs';

const [library, request] = process.argv.slice(2);
console.log(JSON.stringify(await embed(await import(library), JSON.parse(request))));
