import { inputError } from '../../base/errors';
import { digest } from '../../files/digest';
import { ChatTemplate, readChatSettings, type ChatSettings, type ModelFolders } from '../chat/chatTemplate';
import type { TextTools } from '../tokenizer/rowTokens';
import {
  hasTokenizer,
  TextTokenizer,
  TOKENIZER_CONFIG_FILE,
  TOKENIZER_FILE,
  tokenizerContent,
} from '../tokenizer/tokenizer';

/** A reward model's input tokens, with the positions at which its head is read. */
export interface RewardInput {
  ids: number[];
  /** In rising order. */
  at: number[];
}

/** One model's tokenizer and chat template, loaded only if there is text to tokenize. */
export class RewardTools {
  /** This is equal for models that tokenize alike. */
  readonly key: string;
  private readonly folder: string | undefined;
  private readonly chat: ChatSettings | undefined;
  private loaded: TextTools | undefined;

  constructor(
    private readonly model: ModelFolders,
    given: string | undefined,
  ) {
    const places = given === undefined ? [model.folder, model.baseFolder] : [given];
    const folder = (this.folder = places.find(hasTokenizer));
    if (given !== undefined && !folder)
      throw inputError(
        given,
        `this folder has no ${TOKENIZER_FILE}`,
        "Specify a folder that contains the model's tokenizer files",
      );
    this.chat = folder === undefined ? undefined : readChatSettings(folder, model);
    this.key = digest(folder && tokenizerContent(folder), this.chat);
  }

  readonly get = (): TextTools => {
    if (!this.folder || !this.chat) {
      const nextStep =
        "Copy the base model's tokenizer files into it (--tokenizer FOLDER reads them from another folder)";
      throw inputError(this.model.folder, `this folder has no ${TOKENIZER_FILE}`, nextStep);
    }
    if (this.loaded) return this.loaded;
    const tokenizer = new TextTokenizer(this.folder);
    return (this.loaded = { tokenizer, template: new ChatTemplate(this.chat, tokenizer) });
  };

  special(name: 'bos' | 'eos' | 'pad'): { text: string; id: number } | undefined {
    const text = this.chat?.specialTokens[`${name}_token`];
    const id = text === undefined ? undefined : this.get().tokenizer.idOf(text);
    return text === undefined || id === undefined ? undefined : { text, id };
  }

  get eos(): { text: string; id: number } {
    const { file } = this.get().tokenizer;
    const eos = this.special('eos');
    if (eos) return eos;
    throw inputError(file, 'this tokenizer has no EOS token', `Set eos_token in ${TOKENIZER_CONFIG_FILE}`);
  }
}
