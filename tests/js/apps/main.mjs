import { perform } from './perform.mjs';

console.log(JSON.stringify(await perform(JSON.parse(process.argv[2]))));
