/** Turns the rows of the option table into fields of the screen, and their texts back into options. */
import { InputError } from '../../base/errors';
import { capitalized } from '../../base/format';
import type { SourceChoice } from '../../protocol/jobs';
import type { OptionField } from '../../protocol/start';
import { TEXT_LABELS } from '../../results/kl/labels';
import {
  HELP_GROUPS,
  keyOf,
  optionsOf,
  readOptions,
  setupOptionsOf,
  valueIn,
  type JobOption,
  type OptionsOf,
} from '../options';
import type { RequestOf } from '../request';
import { JSON_OBJECT, SWITCH, TEXT, TEXTS } from '../valueTypes';

const ALWAYS_SHOWN = ['text', 'grade', 'temperature', 'max-length', 'max-new-tokens', 'device', 'gpus'];

/** Only for the flags whose own words would be unclear as a label. */
const LABELS: Record<string, string | undefined> = {
  text: 'Responses from',
  grade: 'Ground-truth column',
  system: 'System message',
  chat: 'Chat template',
  memory: 'Memory budget',
  responses: 'Responses per prompt',
  gpus: 'GPUs',
  'sampler-url': 'Inference server',
  'top-p': 'Top-p',
};

const TEXT_CHOICE_LABELS: Record<SourceChoice, string> = {
  auto: "given text, or the reference's samples if the set has only prompts",
  ...TEXT_LABELS,
  rollouts: "checkpoint's dumped rollouts",
  validation: "checkpoint's dumped validation generations",
};

/** Only where the flag's help does not stand alone as a sentence. */
const HELP: Record<string, string | undefined> = {
  text: "Which responses the KL is computed on. Trainers penalise KL on each checkpoint's own samples, which is the slowest choice unless the trainer dumped its rollouts.",
  grade:
    "The column that contains the ground truth. Each checkpoint's final answers are graded against it to get the task score.",
  memory: 'The maximum memory that the job may use, such as 4GB.',
  precision: 'The precision of matrix multiplications. tf32 and float16 are faster, less exact modes for GPUs.',
  stop: 'A string or special token that also ends a sampled response. For several, write a JSON list.',
};

export function textOf({ type, default: usual }: JobOption, value: unknown = usual): string {
  if (value === undefined || value === null || value === false) return '';
  if (type !== TEXTS && type !== JSON_OBJECT) return (type.print ?? String)(value);
  return Object.keys(value).length > 0 ? JSON.stringify(value) : '';
}

function controlOf(option: JobOption): OptionField['control'] {
  const { type } = option;
  const labels: Record<string, string | undefined> = keyOf(option) === 'text' ? TEXT_CHOICE_LABELS : {};
  if (keyOf(option) === 'grade') return 'column';
  if (type.choices) return type.choices.map((value) => ({ value, label: labels[value] ?? value }));
  return type === SWITCH ? 'switch' : type === TEXT ? 'lines' : 'line';
}

export function optionFields(): OptionField[] {
  const fields = optionsOf('kl').map((option): OptionField => {
    const name = keyOf(option);
    return {
      name,
      label: LABELS[name] ?? capitalized(name.replaceAll('-', ' ')),
      help: HELP[name] ?? `${capitalized(option.help.replace('--', 'the '))}.`,
      control: controlOf(option),
      usual: textOf(option),
      isOfSetup: !option.isOutsideSetup,
      isRare: !ALWAYS_SHOWN.includes(name),
      isForSampling: option.group === HELP_GROUPS.sampling && name !== 'text',
    };
  });
  const rank = ({ name, isRare, isOfSetup }: OptionField): number =>
    isRare ? ALWAYS_SHOWN.length + Number(!isOfSetup) : ALWAYS_SHOWN.indexOf(name);
  return fields.sort((first, second) => rank(first) - rank(second));
}

/** The text of each option in a request, or in any part of one. */
export function optionTexts(request: Partial<RequestOf<'kl'>>): Record<string, string> {
  const whole = { ...request, kind: 'kl' } as const;
  return Object.fromEntries(optionsOf('kl').map((option) => [keyOf(option), textOf(option, valueIn(whole, option))]));
}

function valueOf({ type }: JobOption, text: string): unknown {
  if (type === TEXT) return text;
  if (type !== TEXTS) return type.parse(text.trim(), '');
  // One stop may itself begin with a bracket, as [END] does.
  return /^\s*\[\s*["\]]/.test(text) ? JSON_OBJECT.parse(text, '') : [text];
}

/** An option whose text is not valid gets a problem, and its default in place of a value. */
export function readTexts(texts: Record<string, string | undefined>): {
  options: OptionsOf<'kl'>;
  problems: Record<string, string>;
} {
  const problems: Record<string, string> = {};
  const options = readOptions('kl', (option) => {
    const text = texts[keyOf(option)] ?? '';
    if (text.trim() === '') return undefined;
    try {
      const value = valueOf(option, text);
      if (option.type.isValid(value)) return value;
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
    }
    problems[keyOf(option)] = `Enter ${option.type.expected}.`;
    return undefined;
  });
  return { options, problems };
}

/** The values of the options that decide a job's numbers. */
export function setupValues(texts: Record<string, string>): unknown[] {
  const { options } = readTexts(texts);
  const canonical = optionTexts(options);
  return setupOptionsOf('kl').map((option) => canonical[keyOf(option)]);
}
