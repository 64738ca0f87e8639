// The results file of lm-evaluation-harness, from version 0.2 on.
import { inputError } from '../../../base/errors';
import { isObject, type JsonObject } from '../../../base/json';
import { jsonProblem, parsePythonJson, requireShallow } from '../../../files/json';
import { HARNESS_PREFIX } from '../../../metrics/meaning/harnessScores';
import type { Evaluation, LogFormat, LogHead, LogSink, Score } from '../../reader';
import { wholeText } from '../json/wholeText';
import { isStepOrIteration } from '../stepNames';

/** An adapter or a delta is named beside its base model, and is what was evaluated. vLLM's is `lora_local_path`. */
const MODEL_ARGUMENTS = ['peft', 'lora_local_path', 'delta', 'pretrained', 'model', 'path'];
const NOT_A_METRIC = /^(samples|sample_len)$|_stderr(,|$)/;
const RESULTS_BY_TASK = /"results"\s*:\s*\{\s*"[^"]*"\s*:\s*\{/;
const METRIC_AND_FILTER = /"[^",]+_stderr(,[^"]+)?"\s*:|"[^",]+,none"\s*:/;
/** Top-level keys that only the harness writes. */
const OWN_KEY = /^(group_subtasks|n-shot|n-samples|lm_eval_version|task_hashes|model_name_sanitized)$/;
/** Keys of its "config" and "configs", either of which can fill the head of the file. */
const CONFIG_KEY = /"(bootstrap_iters|doc_to_text)"\s*:/;
const STRING_OR_BRACKET = /"((?:[^"\\]|\\[^])*)(?:"(\s*:)?|\\?$)|[{}[\]]/g;

const objectAt = (object: JsonObject, key: string): JsonObject => (isObject(object[key]) ? object[key] : {});

/** They are a text such as `pretrained=a,peft=b`, or an object in later versions. */
function argumentsOf(written: unknown): JsonObject {
  if (typeof written !== 'string') return isObject(written) ? written : {};
  const pairs = Array.from(written.matchAll(/(?:^|,)\s*(\w+)=([^,]*)/g));
  return Object.fromEntries(pairs.map(([, name, value]) => [name, value.trim().replace(/^(['"])(.*)\1$/, '$2')]));
}

/** The file's own `model_name` is no use, since with vLLM it names the base model of an adapter. */
function modelOf(config: JsonObject): string | undefined {
  const given = argumentsOf(config.model_args);
  const textAt = (name: string): string | undefined =>
    typeof given[name] === 'string' && !/^(None)?$/.test(given[name]) ? given[name] : undefined;
  const name = MODEL_ARGUMENTS.find(textAt);
  const subfolder = name === 'pretrained' ? textAt('subfolder') : undefined;
  return name && (subfolder ? `${textAt(name)}/${subfolder}` : textAt(name));
}

class Results {
  private readonly config: JsonObject;
  private readonly groups: Map<string, string[]>;

  constructor(private readonly document: JsonObject) {
    this.config = objectAt(document, 'config');
    const groups = Object.entries(objectAt(document, 'group_subtasks'));
    this.groups = new Map(groups.map(([group, tasks]) => [group, Array.isArray(tasks) ? tasks.map(String) : []]));
  }

  get evaluation(): Evaluation {
    const { date, system_instruction_sha: system, chat_template_sha: template } = this.document;
    const { gen_kwargs: generation } = this.config;
    return {
      model: modelOf(this.config),
      date: typeof date === 'number' ? date : undefined,
      conditions: {
        'system instructions': JSON.stringify(system ?? null),
        'chat templates': JSON.stringify(template ?? null),
        'generation settings': JSON.stringify(Object.entries(argumentsOf(generation)).map(String).sort()),
      },
      scores: Object.keys(objectAt(this.document, 'results')).flatMap((task) => this.scoresOf(task)),
    };
  }

  private scoresOf(task: string): Score[] {
    const results = objectAt(this.document, 'results');
    const values = objectAt(results, task);
    const directions = objectAt(objectAt(this.document, 'higher_is_better'), task);
    const hasScores = (group: string): boolean => Object.values(objectAt(results, group)).some(Number.isFinite);
    const isPart = [...this.groups].some(([group, tasks]) => tasks.includes(task) && hasScores(group));
    const setting = this.settingOf(task);
    return Object.entries(values).flatMap(([key, value]): Score[] => {
      if (NOT_A_METRIC.test(key) || typeof value !== 'number') return [];
      const [metric, filter] = key.split(/,(.*)/s);
      // It is "N/A" for a metric that has none.
      const error = values[`${metric}_stderr${filter === undefined ? '' : `,${filter}`}`];
      const names = [task, metric, ...(filter && filter !== 'none' ? [filter] : []), ...setting];
      return [
        {
          name: HARNESS_PREFIX + names.map((name) => name.replaceAll('/', '_')).join('/'),
          value,
          standardError: typeof error === 'number' ? error : undefined,
          better: directions[metric] === true ? 'higher' : directions[metric] === false ? 'lower' : undefined,
          isPart,
        },
      ];
    });
  }

  /** These change what a score means, so they go into its name, and scores that differ in them never share a column. */
  private settingOf(task: string): string[] {
    const { limit, num_fewshot: allShots } = this.config;
    const leaves = new Set([task]);
    for (const each of leaves) for (const inner of this.groups.get(each) ?? []) leaves.add(inner);
    const tasks = [...leaves].filter((each) => !this.groups.get(each)?.length);
    const shots = new Set(tasks.map((each) => Number(objectAt(this.document, 'n-shot')[each] ?? allShots ?? 0)));
    const isWhole = tasks.every((each) => {
      const { original, effective } = objectAt(objectAt(this.document, 'n-samples'), each);
      return typeof original === 'number' && original === effective;
    });
    return [
      ...([...shots].some((count) => count > 0) ? [`${[...shots].sort((a, b) => a - b).join('+')}-shot`] : []),
      ...(this.document.chat_template ? ['chat'] : []),
      ...(typeof limit === 'number' && limit > 0 && !isWhole ? [`limit-${limit}`] : []),
    ];
  }
}

function read(text: string, file: string, sink: LogSink): void {
  let document: unknown;
  try {
    document = parsePythonJson(text);
  } catch (error) {
    const nextStep = 'If it is still being written, wait and try again; otherwise restore it';
    throw inputError(file, `this file is not valid JSON (${jsonProblem(error)})`, nextStep);
  }
  requireShallow(document, file);
  if (!isObject(document) || !isObject(document.results))
    throw inputError(file, 'this file has no "results" object', 'Specify the results file that lm_eval wrote');
  sink.evaluated?.(new Results(document).evaluation);
}

/** The top-level keys of the JSON object that `text` starts with, and the text after it unless it is cut off. */
function outerKeysOf(text: string): { keys: string[]; rest?: string } {
  const keys: string[] = [];
  let depth = 0;
  for (const { 0: token, 1: name, 2: colon, index } of text.matchAll(STRING_OR_BRACKET)) {
    if (colon && depth === 1) keys.push(name);
    else if (token === '{' || token === '[') depth++;
    else if ((token === '}' || token === ']') && --depth === 0) return { keys, rest: text.slice(index + 1) };
  }
  return { keys };
}

/** The harness writes "results" first, but a tool that rewrites the file may put the keys in any order. */
function recognises({ text }: LogHead): boolean {
  if (!/^\s*\{/.test(text)) return false;
  const { keys, rest } = outerKeysOf(text);
  const hasScores = RESULTS_BY_TASK.test(text) && (METRIC_AND_FILTER.test(text) || text.includes('"model_args"'));
  if (keys[0] === 'results') return hasScores;
  // A training log may quote the harness's results in its rows.
  if (rest?.trim() || keys.some((key) => key === 'log_history' || isStepOrIteration(key))) return false;
  if (keys.includes('results') && hasScores) return true;
  // The results may come after the head of the file.
  const isOwn = (key: string): boolean => OWN_KEY.test(key) || (/^configs?$/.test(key) && CONFIG_KEY.test(text));
  return rest === undefined && keys.some(isOwn);
}

export const HARNESS_RESULTS: LogFormat = {
  name: 'lm-evaluation-harness results',
  exactness: 'float64',
  rewritten: true,
  holdsScores: true,
  recognises,
  open: (head, sink) => wholeText(head, (text) => read(text, head.file, sink)),
};
