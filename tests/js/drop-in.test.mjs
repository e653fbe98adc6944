// The quick part of slow/drop-in.test.mjs, with a tiny decoder in place of a real one.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { jobsOf, tarball, testJobs } from './transformers.mjs';

test('the tarball holds the library and not the command-line tool', () => {
  assert.ok(tarball.files.includes('js/dist/weft.wasm') && tarball.files.includes('js/dist/types/index.d.ts'));
  assert.ok(!tarball.files.some((path) => /cli\.(js|mjs|wasm)$/.test(path)));
});

const [fp32, fp16, q8] = jobsOf('minilm', 'fp32', 'fp16', 'q8');
const [q4, q4f16] = jobsOf('tiny_llama', 'q4', 'q4f16');

testJobs({ place: 'Node', version: 4, device: 'webgpu' }, [fp16, q4, q4f16, ...jobsOf('resnet', 'fp32')]);
testJobs({ place: 'Node', version: 4 }, [fp32, q8, q4]);
testJobs({ place: 'Node', version: 3 }, [fp32, q4f16]);
testJobs({ place: 'Chromium', version: 4, device: 'webgpu' }, [q4f16]);
testJobs({ place: 'Chromium', version: 3 }, [q8]);
