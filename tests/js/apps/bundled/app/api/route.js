import * as ort from 'onnxruntime-node';
import { step } from '../../step.mjs';

export async function POST(request) {
  return Response.json(await step(ort, await request.json()));
}
