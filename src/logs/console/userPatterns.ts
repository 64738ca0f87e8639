import { inputError, messageOf } from '../../base/errors';
import { parseNumber } from '../numbers';
import type { Values } from './grammar';
import type { Output } from './output';

const THOUSANDS = /^[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?$/;

function compile(source: string): RegExp {
  const where = `Log pattern ${source}`;
  let pattern: RegExp;
  try {
    // Python's spelling of a named group.
    pattern = new RegExp(source.replaceAll('(?P<', '(?<'));
  } catch (error) {
    throw inputError(
      where,
      `this is not a valid regular expression (${messageOf(error)})`,
      'Fix or remove the pattern',
    );
  }
  const names = Object.keys(new RegExp(`|${pattern.source}`).exec('')?.groups ?? {});
  if (names.every((name) => name === 'step'))
    throw inputError(
      where,
      'this pattern captures no metric',
      'Put each value in a named group, such as (?<reward>\\S+)',
    );
  return pattern;
}

function numberIn(written: string): number | undefined {
  const text = written.trim();
  return parseNumber(THOUSANDS.test(text) ? text.replaceAll(',', '') : text);
}

/** The numbers that a pattern reads from a line, the step among them. */
export function previewOf(source: string, text: string): Values {
  const groups = Object.entries<string | undefined>(compile(source).exec(text)?.groups ?? {});
  const numbers = groups.map(([name, written = '']) => [name, numberIn(written)] as const);
  return new Map(numbers.filter((pair): pair is [string, number] => pair[1] !== undefined));
}

/** The user's own regular expressions: named groups are metrics, and `step` is the step. */
export class UserPatterns {
  private readonly patterns: RegExp[];
  private readonly matchCounts: number[];
  private lastStatedStep: number | undefined;

  constructor(sources: readonly string[]) {
    this.patterns = sources.map(compile);
    this.matchCounts = sources.map(() => 0);
  }

  /** Tries each pattern on the whole line, then on its message. Returns true if any matched. */
  read(whole: string, message: string, line: number, output: Output): boolean {
    let matched = false;
    for (const [index, pattern] of this.patterns.entries()) {
      const groups = (pattern.exec(whole) ?? (message === whole ? null : pattern.exec(message)))?.groups;
      if (!groups) continue;
      matched = true;
      const values: Values = new Map();
      for (const [name, written] of Object.entries<string | undefined>(groups)) {
        if (name === 'step' || !written) continue;
        const value = numberIn(written);
        if (value === undefined) output.skipped('pattern match that is not a number', line);
        else values.set(name, value);
      }
      if (groups.step === undefined) {
        const latest = output.trainer ? output.lastStep : (this.lastStatedStep ?? output.homeMadeStep);
        output.record({ step: latest ?? ++this.matchCounts[index], values, inferred: true, line });
      } else {
        this.lastStatedStep = numberIn(groups.step);
        output.record({ step: this.lastStatedStep ?? NaN, values, line });
      }
    }
    return matched;
  }
}
