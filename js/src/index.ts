import { assess as ownAssess } from './assess.js';
import { devices as listDevices } from './devices.js';
import type { DataType } from './dtypes.js';
import { env as ownEnv } from './env.js';
import { InferenceSession as OwnSession } from './session.js';
import { Tensor as OwnTensor } from './tensor.js';

const own = { InferenceSession: OwnSession, Tensor: OwnTensor, env: ownEnv, devices: listDevices, assess: ownAssess };

// npm installs a copy of this package under each name that it overrides. All of them export the first one's objects,
// and so share one core and one device.
const realm = globalThis as unknown as Record<symbol, typeof own | undefined>;
const key = Symbol.for(`weft-onnx@${ownEnv.versions.weft}`);
realm[key] ??= own;

export const { InferenceSession, Tensor, env, devices, assess } = realm[key];
export type InferenceSession = OwnSession;
export type Tensor<T extends DataType = DataType> = OwnTensor<T>;
export default realm[key] as typeof own;

export type * from './assess-types.js';
export type { DataType } from './dtypes.js';
export type { Env } from './env.js';
export type { ErrorKind, WeftError } from './errors.js';
export type * from './types.js';
