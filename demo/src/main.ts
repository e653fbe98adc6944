import { devices, env } from 'weft-onnx';
import { startAssessor } from './assessor.js';
import { startChat } from './chat.js';
import { byId } from './dom.js';
import { takeDrops } from './drops.js';
import { startProfiler } from './profiler.js';
import { startRace } from './race.js';
import { startSpeech } from './speech.js';

function showGpu(state: 'hardware' | 'software' | 'missing', name: string, notice = ''): void {
  Object.assign(byId('gpu'), { className: state, textContent: name });
  Object.assign(byId('gpu-notice'), { textContent: notice, hidden: !notice });
  byId('gpu-notice').classList.toggle('error', state === 'missing');
}

// The page shows what Weft does, even on a software GPU.
env.weft.handOver = 'never';

// The browser would leave the page to open a dropped file.
for (const type of ['dragover', 'drop']) addEventListener(type, (event) => event.preventDefault());

const [gpu] = await devices();
if (!gpu) {
  const remedy = 'Use a browser with WebGPU and graphics acceleration turned on, over HTTPS or from localhost.';
  showGpu('missing', 'No WebGPU', `This browser offers no WebGPU adapter. ${remedy}`);
} else {
  const warning = 'This is a software GPU: your CPU stands in for a graphics card, so everything is far slower.';
  if (gpu.software) showGpu('software', `${gpu.name} (software)`, warning);
  else showGpu('hardware', gpu.name);
  startSpeech();
  startChat();
  takeDrops({ race: startRace(gpu), profile: startProfiler(), assess: startAssessor() });
}
