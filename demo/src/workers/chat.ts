import { type Message, pipeline, type TextGenerationPipeline, TextStreamer } from '@huggingface/transformers';
import { expose } from 'comlink';
import { generateOnGpu } from 'weft-onnx';
import { loadPretrained, type OnDownload } from './pretrained.js';

const MOST_TOKENS = 256;

/** Hears the answer's next words, and the speed so far. */
type OnText = (text: string, tokensPerSecond: number) => void;

let generator: TextGenerationPipeline | undefined;

const chat = {
  async answer(model: string, messages: Message[], onDownload: OnDownload, onText: OnText): Promise<string> {
    generator ??= await loadPretrained(model, onDownload, async (onProgress) => {
      const options = { dtype: 'q4f16', device: 'webgpu', progress_callback: onProgress } as const;
      return generateOnGpu(await pipeline<'text-generation'>('text-generation', model, options));
    });
    const times: number[] = [];
    let answer = '';
    const streamer = new TextStreamer(generator.tokenizer, {
      skip_prompt: true,
      token_callback_function: () => times.push(performance.now()),
      callback_function(text) {
        answer += text;
        onText(text, (1000 * (times.length - 1)) / ((times.at(-1) ?? 0) - (times[0] ?? 0)));
      },
    });
    await generator(messages, { max_new_tokens: MOST_TOKENS, repetition_penalty: 1.1, streamer });
    return answer;
  },
};

export type Chat = typeof chat;
expose(chat);
