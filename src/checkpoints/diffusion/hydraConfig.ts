import { join } from 'node:path';
import { inputError, type InputError } from '../../base/errors';
import { isObject } from '../../base/json';
import { readText, statOf } from '../../files/read';
import { parseYaml } from '../../files/yaml';
import { evaluateArithmetic } from './arithmetic';

/** The config's path within a run's folder. */
export const HYDRA_CONFIG = join('.hydra', 'config.yaml');

const MOST_BYTES = 2 ** 20;
const MOST_DEPTH = 64;
const LONGEST_TEXT = 10_000;
const MOST_REFERENCES = 1000;
const INNERMOST_REFERENCE = /\$\{([^{}]*)\}/;
const RESTORE = "Restore the run's original config";

/** DPPO's three resolvers. */
const RESOLVERS = new Map([
  ['eval', Number],
  ['round_up', Math.ceil],
  ['round_down', Math.floor],
]);

/** A value and its path in the config, from which its own relative references are resolved. */
interface Found {
  value: unknown;
  path: string[];
}

/** A config as Hydra saves it. A `${…}` is resolved only when its setting is asked for, since most never matter. */
export class HydraConfig {
  private readonly root: unknown;
  private readonly resolved = new Map<string, Found>();
  private readonly resolving = new Set<string>();

  /** `environment` resolves `${oc.env:…}`. Use it for hints only, since the trainer's may have differed. */
  constructor(
    readonly file: string,
    private readonly environment: NodeJS.ProcessEnv = {},
  ) {
    if ((statOf(file)?.size ?? 0) > MOST_BYTES) throw inputError(file, 'this file is over the limit of 1 MiB', RESTORE);
    this.root = parseYaml(readText(file), file, true);
  }

  /** Looks up a dotted name, or returns undefined. The items of a list or a section are left unresolved. */
  get(name: string): unknown {
    return this.find(name.split('.'))?.value;
  }

  problem(name: string, cause: string, nextStep = RESTORE): InputError {
    return inputError(this.file, `${name} ${cause}`, nextStep);
  }

  private find(keys: string[]): Found | undefined {
    let found: Found = { value: this.root, path: [] };
    for (const key of keys) {
      const { value, path } = found;
      if (!(isObject(value) || Array.isArray(value)) || !Object.prototype.propertyIsEnumerable.call(value, key))
        return undefined;
      found = this.resolve({ value: (value as Record<string, unknown>)[key], path: [...path, key] });
    }
    return found;
  }

  private resolve({ value, path }: Found): Found {
    if (typeof value !== 'string' || !value.includes('${')) return { value, path };
    const name = path.join('.');
    const known = this.resolved.get(name);
    if (known) return known;
    if (this.resolving.has(name) || this.resolving.size >= MOST_DEPTH)
      throw this.problem(name, `refers to itself, or has references nested more than ${MOST_DEPTH} deep`);
    this.resolving.add(name);
    try {
      const found = this.interpolate(value, path);
      this.resolved.set(name, found);
      return found;
    } finally {
      this.resolving.delete(name);
    }
  }

  private interpolate(written: string, path: string[]): Found {
    let [text, references] = [written, 0];
    for (let match; text.length <= LONGEST_TEXT && (match = INNERMOST_REFERENCE.exec(text));) {
      const found = this.follow(match[1].trim(), path);
      if (match[0] === text) return found;
      if (++references > MOST_REFERENCES)
        throw this.problem(path.join('.'), `contains more than ${MOST_REFERENCES} references`);
      if ([found.value].flat().some((item) => typeof item === 'object' && item !== null))
        throw this.problem(path.join('.'), `interpolates a whole section, ${match[0].slice(0, 200)}, into a string`);
      text = text.slice(0, match.index) + String(found.value) + text.slice(match.index + match[0].length);
    }
    if (text.length > LONGEST_TEXT) throw this.problem(path.join('.'), `is over ${LONGEST_TEXT} characters long`);
    return { value: text, path };
  }

  private follow(reference: string, path: string[]): Found {
    const refuse = (cause: string): InputError =>
      this.problem(
        path.join('.'),
        `needs \${${reference.slice(0, 200)}}, ${cause}`,
        'Replace the reference with its value',
      );
    const call = /^([\w.]+)\s*:\s*(['"]?)(.*)\2$/s.exec(reference);
    if (call) {
      const variable = call[1] === 'oc.env' ? this.environment[call[3]] : undefined;
      if (typeof variable === 'string' && !variable.includes('$')) return { value: variable, path };
      const finish = RESOLVERS.get(call[1]);
      if (!finish) throw refuse('whose value during training was not recorded');
      const value = evaluateArithmetic(call[3]);
      if (value === undefined) throw refuse('which is not plain arithmetic, and RunLens never runs code from a config');
      return { value: finish(value), path };
    }
    const dots = reference.search(/[^.]|$/);
    const keys = reference.split(/[.[\]]/).filter(Boolean);
    const found = dots > path.length ? undefined : this.find([...(dots > 0 ? path.slice(0, -dots) : []), ...keys]);
    if (!found) throw refuse('which is not in the config');
    return found;
  }
}

export function missingConfig(checkpoint: string, run: string): InputError {
  const cause = `this checkpoint needs the config ${join(run, HYDRA_CONFIG)}, and there is no such file`;
  return inputError(checkpoint, cause, "Copy the run's .hydra folder to that location");
}
