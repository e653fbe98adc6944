import { perform } from './perform.mjs';

// Some libraries log with this, and the result must be alone on stdout.
console.debug = console.error;

try {
  console.log(JSON.stringify(await perform(JSON.parse(process.argv[2]))));
} catch (error) {
  // Node would first print the line that threw, which in a bundle is long enough to push the message out of a pipe.
  console.error(error);
  process.exitCode = 1;
}
