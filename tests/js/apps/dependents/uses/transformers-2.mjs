import * as library from '@xenova/transformers';
import { loadEncoder } from '../common.mjs';

export const load = (request) => loadEncoder(library, request, '/modules/@xenova/transformers/dist/');
