import { join } from 'node:path';
import { inputError, type InputError } from '../../base/errors';
import { digest } from '../../files/digest';
import { readOptionalJsonObject } from '../../files/read';
import type { TextOptions } from '../../protocol/jobs';
import {
  ChatTemplate,
  generationEndIds,
  readChatSettings,
  type ChatSettings,
  type ModelFolders,
} from '../chat/chatTemplate';
import type { Dataset } from '../dataset';
import type { TextTools } from './rowTokens';
import { tokenizeSet, type TokenizedSet, type TokenLimits } from './tokenize';
import { hasTokenizer, TextTokenizer, TOKENIZER_FILE, tokenizerContent } from './tokenizer';

export interface TokenizedSets {
  sets: TokenizedSet[];
  /** Undefined where no model has one, so that the sets are token ids. */
  tokenizer: TextTokenizer | undefined;
  /** Every EOS of the tokenizer and of any model's generation config. */
  endIds: number[];
  warnings: string[];
}

export function tokenizerFolderOf({ folder, baseFolder, tokenizerFolder }: ModelFolders): string | undefined {
  return [folder, tokenizerFolder ?? baseFolder].find(hasTokenizer);
}

function disagreement(file: string, lead: TextTokenizer, detail: string): InputError {
  return inputError(
    file,
    `this tokenizer does not match ${lead.file}: ${detail}`,
    'KL needs both models to have the same vocabulary, so use the model that training started from as the reference',
    'mismatch',
  );
}

/** Ids that only one side names are fine: they are spare rows that the other never emits from text. */
function requireSameTokens(
  lead: TextTokenizer,
  file: string,
  tokenOf: (id: number) => string | undefined,
  vocabSize: number,
): void {
  for (let id = 0; id < vocabSize; id++) {
    const [ours, theirs] = [lead.tokenOf(id), tokenOf(id)];
    if (ours === undefined || theirs === undefined || ours === theirs) continue;
    throw disagreement(
      file,
      lead,
      `token ${id} is ${JSON.stringify(theirs)} in this tokenizer but ${JSON.stringify(ours)} in the other`,
    );
  }
}

function firstDifference(ours: TokenizedSet[], theirs: TokenizedSet[]): string | undefined {
  for (const [index, { origin, unit, samples }] of ours.entries()) {
    const differing = samples.find(
      (sample, at) => JSON.stringify(sample) !== JSON.stringify(theirs[index].samples[at]),
    );
    if (differing) return `${unit} ${differing.line} of ${origin.name}`;
  }
  return undefined;
}

/**
 * Tokenizes the sets once for all models, and makes sure that each model would read them the same way.
 * The checkpoints' chat template is the one used, since a base model often has another or none.
 */
export function tokenizeForAll(
  datasets: Dataset[],
  checkpoints: ModelFolders[],
  reference: ModelFolders,
  limits: TokenLimits,
  options: TextOptions = {},
): TokenizedSets {
  const models = [...checkpoints, reference];
  const generationEnds = models.flatMap(generationEndIds);
  const tokenizeWith = (tools: () => TextTools): TokenizedSet[] =>
    datasets.map((dataset) => tokenizeSet(dataset, tools, limits, options));
  const leadFolder = models.map(tokenizerFolderOf).find((folder) => folder !== undefined);
  if (!leadFolder) {
    const refuse = (): never => {
      throw inputError(
        checkpoints[0].folder,
        `neither this checkpoint nor the reference has a ${TOKENIZER_FILE}`,
        "Copy the model's tokenizer files into either folder",
      );
    };
    return { sets: tokenizeWith(refuse), tokenizer: undefined, endIds: generationEnds, warnings: [] };
  }

  const lead = new TextTokenizer(leadFolder);
  const chatOf = (model: ModelFolders): ChatSettings => readChatSettings(tokenizerFolderOf(model) ?? leadFolder, model);
  const toolsOf = (tokenizer: TextTokenizer, chat: ChatSettings): (() => TextTools) => {
    const tools = { tokenizer, template: new ChatTemplate(chat, tokenizer) };
    return () => tools;
  };
  const chat = chatOf(checkpoints[0]);
  const tools = toolsOf(lead, chat);
  const sets = tokenizeWith(tools);
  const warnings: string[] = [];
  const tokenized = { sets, tokenizer: lead, endIds: [...tools().template.endIds, ...generationEnds], warnings };

  const contentOf = (folder: string): string => digest(tokenizerContent(folder));
  const checked = new Set([contentOf(leadFolder)]);
  for (const model of models) {
    const folder = tokenizerFolderOf(model);
    if (!folder) {
      const vocabularyFile = join(model.folder, 'vocab.json');
      const tokens = new Map(Object.entries(readOptionalJsonObject(vocabularyFile)).map(([token, id]) => [id, token]));
      requireSameTokens(lead, vocabularyFile, (id) => tokens.get(id), limits.vocabSize);
      warnings.push(`${model.folder} has no ${TOKENIZER_FILE}, so it is assumed to use ${lead.file}.`);
      continue;
    }
    const content = contentOf(folder);
    if (checked.has(content)) continue;
    checked.add(content);
    const other = new TextTokenizer(folder);
    requireSameTokens(lead, other.file, (id) => other.tokenOf(id), limits.vocabSize);
    const place = firstDifference(sets, tokenizeWith(toolsOf(other, chat)));
    if (!place) continue;
    if (model !== reference || other.learnedPart !== lead.learnedPart) {
      throw disagreement(other.file, lead, `they split ${place} into different tokens`);
    }
    // transformers 5 rebuilds a tokenizer's text preparation when it loads one, and the trainer then saves that.
    warnings.push(
      `The reference's tokenizer has the same vocabulary but would split ${place} differently. Both models are scored on the checkpoint's tokens.`,
    );
  }

  if (!sets.some(({ origin }) => origin.chatTemplate)) return tokenized;
  for (const checkpoint of checkpoints.filter((other) => digest(chatOf(other)) !== digest(chat))) {
    const place = firstDifference(sets, tokenizeWith(toolsOf(lead, chatOf(checkpoint))));
    if (place)
      throw inputError(
        checkpoint.folder,
        `its chat template renders ${place} differently from the chat template of ${checkpoints[0].folder}`,
        'Score these checkpoints separately',
        'mismatch',
      );
  }
  if (digest(chatOf(reference).templates) !== digest(chat.templates)) {
    warnings.push(
      "The reference's chat template differs from the checkpoint's. Both models are scored with the checkpoint's template.",
    );
  }
  return tokenized;
}
