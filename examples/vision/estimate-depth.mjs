import sharp from 'sharp';
import { greyPicture, numbersOf, open, readArguments, runOnPhoto } from './common.mjs';

const [model, source, destination, { budget }] = readArguments('estimate-depth.mjs MODEL PHOTO OUT.png');
const photo = sharp(source, { autoOrient: true });
const session = await open(model, budget);
const halves = [0.5, 0.5, 0.5];
const outputs = await runOnPhoto(session, photo, { side: 1536, mean: halves, deviation: halves });

const depth = outputs.predicted_depth ?? outputs[session.outputNames[0]];
const metres = numbersOf(depth);
const nearest = metres.reduce((a, b) => Math.min(a, b));
const farthest = metres.reduce((a, b) => Math.max(a, b));
const nearness = metres.map((value) => (farthest - value) / (farthest - nearest));
await (await greyPicture(nearness, depth.dims, photo)).toFile(destination);
console.log(`Depth: ${nearest.toFixed(2)} to ${farthest.toFixed(2)}`);
if (outputs.focallength_px) console.log(`Focal length: ${numbersOf(outputs.focallength_px)[0].toFixed(0)} pixels`);
await session.release();
