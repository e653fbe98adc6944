import * as library from 'transformers-4';
import { loadEncoder } from '../common.mjs';

export const load = (request) => loadEncoder(library, request, undefined);
