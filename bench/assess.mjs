// Assesses one model through the npm package. Takes a JSON request; prints a JSON result.
import { createRequire } from 'node:module';

const request = JSON.parse(process.argv[2]);
const { assess } = createRequire(import.meta.url)(request.package);

// Other processes compile at the same time, and only one is timed at once.
await assess(request.model, { ...request.options, seconds: 0 });
console.log('ready');
for await (const _ of process.stdin);

const result = await assess(request.model, request.options);
if (!result.runs) throw new Error(result.verdict);
process.stdout.write(`${JSON.stringify(result)}\n`, () => process.exit(0));
