import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isObject, type JsonObject } from '../../base/json';
import { readOptionalJsonObject, readText } from '../../files/read';
import type { Message } from '../rows/messages';
import { hasTokenizer, TOKENIZER_CONFIG_FILE, type TextTokenizer } from '../tokenizer/tokenizer';
import { JinjaTemplate } from '../jinja/template';

const SPECIAL_TOKEN_NAMES = [
  'bos_token',
  'eos_token',
  'pad_token',
  'unk_token',
  'sep_token',
  'cls_token',
  'mask_token',
];

/** Where a model's tokenizer may be: its own folder, then the one with its config, such as an adapter's base. */
export interface ModelFolders {
  folder: string;
  baseFolder: string;
  /** Takes the place of `baseFolder` where a trainer saved the tokenizer by itself. */
  tokenizerFolder?: string;
}

/** A folder's chat template and what it needs, as plain data that can be compared. */
export interface ChatSettings {
  /** Templates by name. A lone template is called "default". */
  templates: Record<string, string>;
  specialTokens: Record<string, string>;
  generationEndIds: number[];
}

function readTemplates(folder: string, config: JsonObject): Record<string, string> {
  const file = join(folder, 'chat_template.jinja');
  const saved = existsSync(file)
    ? readText(file)
    : (config.chat_template ?? readOptionalJsonObject(join(folder, 'chat_template.json')).chat_template);
  const named =
    typeof saved === 'string'
      ? [{ name: 'default', template: saved }]
      : Array.isArray(saved)
        ? saved.filter(isObject)
        : [];
  const toolUse = join(folder, 'additional_chat_templates', 'tool_use.jinja');
  if (existsSync(toolUse)) named.push({ name: 'tool_use', template: readText(toolUse) });
  // Jinja reads every kind of line end as \n.
  return Object.fromEntries(
    named.map(({ name, template }) => [String(name), String(template).replace(/\r\n?/g, '\n')]),
  );
}

export function generationEndIds({ folder, baseFolder }: ModelFolders): number[] {
  const file = [folder, baseFolder]
    .flatMap((place) => ['generation_config.json', 'config.json'].map((name) => join(place, name)))
    .find(existsSync);
  const config = file ? readOptionalJsonObject(file) : {};
  const ids = config.eos_token_id ?? (isObject(config.text_config) ? config.text_config.eos_token_id : undefined);
  return [ids].flat().filter((id) => typeof id === 'number');
}

function readSpecialTokens(folder: string, config: JsonObject): Record<string, string> {
  const tokenMap = readOptionalJsonObject(join(folder, 'special_tokens_map.json'));
  const specialTokens = SPECIAL_TOKEN_NAMES.flatMap((name): [string, string][] => {
    const token = config[name] ?? tokenMap[name];
    const content = isObject(token) ? token.content : token;
    return typeof content === 'string' ? [[name, content]] : [];
  });
  return Object.fromEntries(specialTokens);
}

/** A model saved without a tokenizer.json borrows one, but its own template and special tokens still win. */
export function readChatSettings(tokenizerFolder: string, model: ModelFolders): ChatSettings {
  const own = [model.folder, model.tokenizerFolder ?? model.baseFolder];
  const borrowers = own.some(hasTokenizer) ? own.slice(0, own.findIndex(hasTokenizer)) : own;
  const settings: ChatSettings = { templates: {}, specialTokens: {}, generationEndIds: generationEndIds(model) };
  for (const folder of [tokenizerFolder, ...borrowers.toReversed()]) {
    const config = readOptionalJsonObject(join(folder, TOKENIZER_CONFIG_FILE));
    Object.assign(settings.templates, readTemplates(folder, config));
    Object.assign(settings.specialTokens, readSpecialTokens(folder, config));
  }
  Object.assign(settings.templates, readTemplates(model.folder, {}));
  return settings;
}

export class ChatTemplate {
  /** Every EOS of the tokenizer or the generation config. */
  readonly endIds: ReadonlySet<number>;
  private readonly compiled = new Map<string, JinjaTemplate>();

  constructor(
    private readonly settings: ChatSettings,
    tokenizer: TextTokenizer,
  ) {
    const eos = 'eos_token' in settings.specialTokens ? tokenizer.idOf(settings.specialTokens.eos_token) : undefined;
    this.endIds = new Set([...(eos === undefined ? [] : [eos]), ...settings.generationEndIds]);
  }

  get exists(): boolean {
    return 'default' in this.settings.templates;
  }

  render(messages: Message[], variables: JsonObject, generationPrompt: boolean): string {
    const { templates, specialTokens } = this.settings;
    const name = variables.tools && 'tool_use' in templates ? 'tool_use' : 'default';
    if (!(name in templates)) throw new Error('the model has no chat template');
    const template = this.compiled.get(name) ?? new JinjaTemplate(templates[name]);
    this.compiled.set(name, template);
    return template.render({
      ...specialTokens,
      tools: null,
      documents: null,
      ...variables,
      messages,
      add_generation_prompt: generationPrompt,
    });
  }
}
