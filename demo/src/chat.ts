import { proxy } from 'comlink';
import { assess } from 'weft-onnx';
import { Activity } from './activity.js';
import { summary } from './assessor.js';
import { byId, element, onSubmit } from './dom.js';
import { formatBytes, formatNumber } from './format.js';
import { InWorker } from './in-worker.js';
import { HUB_ADVICE } from './model-files.js';
import type { Chat } from './workers/chat.js';

const MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct';

export function startChat(): void {
  const activity = new Activity('chat');
  const chat = new InWorker<Chat>(() => new Worker(new URL('./workers/chat.ts', import.meta.url), { type: 'module' }));
  const box = byId<HTMLTextAreaElement>('chat-text');
  const button = byId('chat-button');
  const messages: { role: string; content: string }[] = [];

  async function check(signal: AbortSignal): Promise<void> {
    activity.progress('Reading the graph, and timing its kernels…');
    const result = await assess(`hf:${MODEL}/onnx/model_q4f16.onnx`, { signal, seconds: 1 });
    byId('chat-verdict').replaceChildren(...summary(result));
    if (!result.runs) return;
    box.hidden = false;
    button.textContent = `Download ${formatBytes(result.downloadBytes)} and send`;
  }

  async function send(signal: AbortSignal): Promise<void> {
    const question = { role: 'user', content: box.value };
    const [asked, answer] = [element('p', 'user', question.content), element('p', 'assistant')];
    byId('chat-log').append(asked, answer);
    activity.progress('Answering…');
    const onDownload = activity.loading('SmolLM2');
    const onText = (text: string, tokensPerSecond: number) => {
      activity.progress('Answering…');
      answer.append(text);
      if (Number.isFinite(tokensPerSecond))
        byId('chat-speed').textContent = `${formatNumber(tokensPerSecond)} tokens a second`;
    };
    try {
      const content = await chat.use(signal, (api) =>
        api.answer(MODEL, [...messages, question], proxy(onDownload), proxy(onText)),
      );
      messages.push(question, { role: 'assistant', content });
    } catch (error) {
      // The question is still in the box, to be sent again.
      for (const bubble of [asked, answer]) bubble.remove();
      throw error;
    }
    box.value = '';
    button.textContent = 'Send';
  }

  onSubmit('chat', () => activity.perform(box.hidden ? check : send, HUB_ADVICE));
  box.addEventListener('keydown', (event) => {
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.form?.requestSubmit();
  });
}
