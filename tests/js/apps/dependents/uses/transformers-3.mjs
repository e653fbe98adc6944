import * as library from '@huggingface/transformers';
import { loadEncoder } from '../common.mjs';

export const load = (request) => loadEncoder(library, request, '/modules/@huggingface/transformers/dist/');
