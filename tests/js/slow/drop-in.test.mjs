// Every task on real weights, in every place. Too slow for CI: `npm test tests/js/slow/*.test.mjs`.
import { jobsOf, testJobs } from '../transformers.mjs';

const jobs = [...jobsOf('minilm', 'fp32', 'q8'), ...jobsOf('whisper', 'fp32'), ...jobsOf('resnet', 'fp32')];
const half = jobsOf('minilm', 'fp16');
const smollm = jobsOf('smollm', 'q4', 'q4f16');
// SwiftShader takes seconds for each of SmolLM2's tokens.
const tinyLlama = jobsOf('tiny_llama', 'q4', 'q4f16');

testJobs({ place: 'Node', version: 4, device: 'webgpu' }, [...jobs, ...half, ...smollm]);
testJobs({ place: 'Node', version: 3 }, [...jobs, ...half, ...smollm]);
testJobs({ place: 'Chromium', version: 4, device: 'webgpu' }, [...jobs, ...tinyLlama]);
// With 'webgpu', transformers.js itself refuses fp16 on an adapter without shader-f16.
testJobs({ place: 'Chromium', version: 4 }, half);
testJobs({ place: 'Chromium', version: 3, device: 'webgpu' }, tinyLlama);
testJobs({ place: 'Chromium', version: 3 }, [...jobs, ...half]);
