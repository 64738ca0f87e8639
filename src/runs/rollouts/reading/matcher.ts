import { createContext, Script } from 'node:vm';
import { InputError } from '../../../base/errors';
import { expressionOf } from '../../../metrics/rollouts/search';
import type { Search } from '../../../metrics/rollouts/view';
import type { Work } from './parts';

const MOST_SECONDS = 2;
/** Setting a time limit starts a thread, so it is set for many texts at once. */
const BATCH_CHARACTERS = 2 ** 21;

/** Only a script's time limit can interrupt a regular expression. The script is this fixed call, never the user's text. */
const CALL = new Script('work()');
let context: { work?: () => void } | undefined;

interface Target {
  match?: [start: number, end: number];
}

/** Notes where a search first matches in each text. */
export class Matcher {
  private readonly expression: RegExp;
  private waiting: { text: string; target: Target }[] = [];
  private characters = 0;

  constructor(private readonly search: Search) {
    this.expression = expressionOf(search);
  }

  /** The target has its match after `finish` at the latest. */
  *add(text: string, target: Target): Work<void> {
    this.waiting.push({ text, target });
    this.characters += text.length;
    if (!this.search.isRegex || this.characters >= BATCH_CHARACTERS) yield* this.finish();
  }

  *finish(): Work<void> {
    const { waiting, expression, search } = this;
    [this.waiting, this.characters] = [[], 0];
    let done = 0;
    const work = (): void => {
      for (; done < waiting.length; done++) {
        const found = expression.exec(waiting[done].text);
        if (found) waiting[done].target.match = [found.index, found.index + found[0].length];
      }
    };
    if (!search.isRegex) return work();
    while (done < waiting.length) {
      const first = done;
      if (!withinLimit(work) && done === first)
        throw new InputError(
          `The pattern ${search.text} takes over ${MOST_SECONDS} seconds on one response. Avoid a leading .* and nested quantifiers, such as (a+)+.`,
        );
      yield;
    }
  }
}

function withinLimit(work: () => void): boolean {
  context ??= createContext();
  context.work = work;
  try {
    CALL.runInContext(context, { timeout: 1000 * MOST_SECONDS });
    return true;
  } catch (error) {
    // This error is made in the script's context, and so is no instance of this one's Error.
    if ((error as NodeJS.ErrnoException).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT') return false;
    throw error;
  } finally {
    context.work = undefined;
  }
}
