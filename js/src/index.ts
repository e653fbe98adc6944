import type * as Ort from 'onnxruntime-common';
import { assess as ownAssess } from './assess.js';
import { devices as listDevices } from './devices.js';
import type * as Dtypes from './dtypes.js';
import { env as ownEnv } from './env.js';
import { generateOnGpu as ownGenerateOnGpu } from './generation/transformers.js';
import { InferenceSession as OwnSession } from './inference-session.js';
import { type DataLocation as OwnLocation, Tensor as OwnTensor, type TensorData } from './tensor.js';
import type * as Types from './types.js';

const own = {
  InferenceSession: OwnSession,
  Tensor: OwnTensor,
  env: ownEnv,
  devices: listDevices,
  assess: ownAssess,
  generateOnGpu: ownGenerateOnGpu,
  listSupportedBackends: () => ['cpu', 'webgpu'].map((name) => ({ name, bundled: true })),
};

// npm installs a copy of this package under each name that it overrides. All of them export the first one's objects,
// and so share one core and one device.
const realm = globalThis as unknown as Record<symbol, typeof own | undefined>;
const key = Symbol.for(`weft-onnx@${ownEnv.versions.weft}`);
realm[key] ??= own;

export const { InferenceSession, Tensor, env, devices, assess, generateOnGpu, listSupportedBackends } = realm[key];
export type InferenceSession = OwnSession;
export type Tensor<T extends Dtypes.DataType = Dtypes.DataType> = OwnTensor<T>;
export default realm[key] as typeof own;

export type * from './assess-types.js';
export type { DataType } from './dtypes.js';
export type { Env } from './env.js';
export type { ErrorKind, WeftError } from './errors.js';
export type { GenerateOptions, Generation } from './generation/generation.js';
export type { TokenIds } from './generation/request.js';
export type * from './types.js';

// The names by which an app in TypeScript knows ONNX Runtime's types.
export type TypedTensor<T extends Dtypes.DataType> = OwnTensor<T>;
export type OnnxValue = OwnTensor;
export type TensorConstructor = typeof OwnTensor;
export type InferenceSessionFactory = typeof OwnSession;

export declare namespace InferenceSession {
  type SessionOptions = Types.SessionOptions;
  type RunOptions = Types.RunOptions;
  type OnnxValueMapType = Readonly<Types.Outputs>;
  type NullableOnnxValueMapType = Readonly<Record<string, OwnTensor | null>>;
  type FeedsType = OnnxValueMapType;
  type FetchesType = Types.Fetches;
  type ReturnType = OnnxValueMapType;
  type ValueMetadata = Types.ValueMetadata;
  type TensorValueMetadata = Extract<ValueMetadata, { isTensor: true }>;
  type ExecutionProviderConfig = NonNullable<SessionOptions['executionProviders']>[number];
  type ExecutionProviderName = Ort.InferenceSession.ExecutionProviderName;
  type ExecutionProviderOption = Ort.InferenceSession.ExecutionProviderOption;
  type WebGpuExecutionProviderOption = Ort.InferenceSession.WebGpuExecutionProviderOption;
}

export declare namespace Tensor {
  type Type = Dtypes.DataType;
  type DataType = TensorData;
  type DataTypeMap = Dtypes.DataTypeMap;
  type ElementTypeMap = Ort.Tensor.ElementTypeMap;
  type ElementType = Ort.Tensor.ElementType;
  type DataLocation = OwnLocation;
  type GpuBufferDataTypes = Ort.Tensor.GpuBufferDataTypes;
}
