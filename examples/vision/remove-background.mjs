import sharp from 'sharp';
import { greyPicture, numbersOf, open, readArguments, runOnPhoto } from './common.mjs';

const [model, source, destination, { budget }] = readArguments('remove-background.mjs MODEL PHOTO OUT.png');
const photo = sharp(source, { autoOrient: true });
const session = await open(model, budget);
const imageNet = { mean: [0.485, 0.456, 0.406], deviation: [0.229, 0.224, 0.225] };
const outputs = await runOnPhoto(session, photo, { side: 1024, ...imageNet });

// BiRefNet's files give logits, where others have applied the sigmoid.
const matte = outputs[session.outputNames.at(-1)];
const values = numbersOf(matte);
const areLogits = values.some((value) => value < 0 || value > 1);
const opacity = areLogits ? values.map((value) => 1 / (1 + Math.exp(-value))) : values;
const alpha = await (await greyPicture(opacity, matte.dims, photo)).toBuffer();
const colours = await photo.toColourspace('srgb').removeAlpha().png().toBuffer();
await sharp(colours).joinChannel(alpha).png().toFile(destination);
await session.release();
