import { NonRealTimeVAD } from '@ricky0123/vad-node';
import { loadVad } from '../../common.mjs';

export const load = async ({ folder }) => loadVad(await NonRealTimeVAD.new(), folder);
