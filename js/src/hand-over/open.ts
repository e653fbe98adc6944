import { latestDevice, sharedAdapter } from '../devices.js';
import type { Engine } from '../engine.js';
import { messageOf, WeftError } from '../errors.js';
import { isSoftware } from '../gpu/capabilities.js';
import { offeredBy } from '../gpu/open.js';
import { deviceRequest, ownDevice } from '../loaded-model.js';
import { WeftSession } from '../session.js';
import type { FileLike, SessionOptions } from '../types.js';
import { OrtSession } from './ort-session.js';
import { allowsHandOver, announce, asksForCpu, asksForWebGpu, isWorthHandingOver, providerNames } from './policy.js';
import { Standby } from './standby.js';

const MAX_HELPER_BYTES = 1024;

/**
 * Libraries carry graphs of one node, such as the TopK with which transformers.js samples, and name no provider for
 * them. Beside a model that runs on Weft, they are no reason to download ONNX Runtime.
 */
function isHelper(model: FileLike, options: SessionOptions): boolean {
  const isSmall = ArrayBuffer.isView(model) && model.byteLength <= MAX_HELPER_BYTES;
  return isSmall && providerNames(options).length === 0 && latestDevice() !== undefined;
}

async function openOnWeft(model: FileLike, options: SessionOptions): Promise<Engine> {
  const watchesForStream = asksForCpu(options) && !isHelper(model, options);
  return new Standby(await WeftSession.create(model, options), model, options, watchesForStream);
}

async function openOnOrt(model: FileLike, options: SessionOptions, reason: string): Promise<Engine> {
  const session = await OrtSession.create(model, options);
  announce(reason, options);
  return session;
}

/** Loads the model on Weft, or hands it over to ONNX Runtime. */
export async function openEngine(model: FileLike, options: SessionOptions): Promise<Engine> {
  if (!allowsHandOver(options)) return WeftSession.create(model, options);
  try {
    const takesAny = ownDevice(options) || asksForWebGpu(options) || isHelper(model, options);
    const adapter = takesAny ? undefined : await sharedAdapter(deviceRequest(options));
    if (!adapter || !isSoftware(offeredBy(adapter))) return await openOnWeft(model, options);
    const reason = `${adapter.name} is a software GPU; ask for the provider "webgpu" to use it all the same`;
    return openOnOrt(model, options, reason).catch(() => WeftSession.create(model, options));
  } catch (error) {
    if (!isWorthHandingOver(error, options)) throw error;
    return openOnOrt(model, options, error.message).catch((failure) => {
      options.signal?.throwIfAborted();
      // A file that cannot be read is the app's first problem.
      if (failure instanceof WeftError && !isWorthHandingOver(failure, options)) throw failure;
      throw new WeftError(error.kind, `${error.message}\nONNX Runtime could not take over: ${messageOf(failure)}`);
    });
  }
}
