import { isMeasure } from '../keys';
import { detached } from '../text';
import { namedNumbers, suggestPattern } from './suggestion';

const MAX_KINDS = 500;
const MAX_KEPT_LENGTH = 2000;
const MAX_SHOWN_LENGTH = 200;
const MAX_WARNINGS = 3;
/** Lines of one kind recur if there are this many. */
const RECURRING = 3;
const NOT_WHOLE = /[.a-z]/i;
const CONTROL = /\p{Cc}/gu;

interface Kind {
  count: number;
  line: number;
  text: string;
  /** A config that each rank prints recurs too, but with the same numbers. */
  varies: boolean;
  namesMeasure: boolean;
}

/** Counts the lines that look like metrics and were not read, by the names in them. */
export class UnreadLines {
  /** Rises with every change. */
  version = 0;
  private readonly kinds = new Map<string, Kind>();

  add(whole: string, line: number): void {
    const text = whole.slice(0, MAX_KEPT_LENGTH);
    const found = namedNumbers(text);
    const fractions = found.filter(({ written }) => NOT_WHOLE.test(written));
    const namesMeasure = fractions.some(({ name }) => isMeasure(name));
    if (!namesMeasure && (fractions.length === 0 || found.length < 2)) return;
    const names = found.map(({ words }) => words).join('\n');
    const kind = this.kinds.get(names);
    if (kind) {
      kind.count++;
      kind.varies ||= kind.text !== text;
      this.version++;
      return;
    }
    if (this.kinds.size >= MAX_KINDS) this.forgetRareKinds();
    if (this.kinds.size >= MAX_KINDS) return;
    this.kinds.set(detached(names), { count: 1, line, text: detached(text), varies: false, namesMeasure });
    this.version++;
  }

  /** One message for each of the commonest kinds, in a log that gave other metrics. */
  get warnings(): string[] {
    const recurring = this.ranked().filter(
      ({ count, varies, namesMeasure }) => namesMeasure && varies && count >= RECURRING,
    );
    return recurring.slice(0, MAX_WARNINGS).map((kind) => describe(kind, true));
  }

  /** The message for a log that gave no metrics, where any line with numbers is worth showing. */
  get help(): string | undefined {
    const best = this.ranked().find(({ varies, namesMeasure }) => varies || namesMeasure);
    return best && describe(best, false);
  }

  private ranked(): Kind[] {
    const worth = ({ varies, namesMeasure }: Kind): number => 2 * Number(varies) + Number(namesMeasure);
    return [...this.kinds.values()].sort((one, other) => worth(other) - worth(one) || other.count - one.count);
  }

  private forgetRareKinds(): void {
    for (const [names, { varies }] of this.kinds) if (!varies) this.kinds.delete(names);
  }
}

function describe({ count, line, text }: Kind, hasSteps: boolean): string {
  const plain = text.replace(CONTROL, ' ');
  const shown = plain.length > MAX_SHOWN_LENGTH ? `${plain.slice(0, MAX_SHOWN_LENGTH - 1)}…` : plain;
  const found =
    count === 1
      ? `Line ${line} looks like metrics but was not read: "${shown}".`
      : `${count} lines look like metrics but were not read, such as line ${line}: "${shown}".`;
  const suggestion = suggestPattern(text, hasSteps);
  if (!suggestion)
    return `${found} To read such lines, add a regular expression to the setting runlens.logPatterns (--pattern on the command line).`;
  const columns = Array.from(suggestion.preview, ([name, value]) => `${name} = ${value}`).join(', ');
  return `${found} To read such lines, use the log pattern '${suggestion.pattern}' (--pattern). In the setting runlens.logPatterns, write it as ${JSON.stringify(suggestion.pattern)}. On that line it extracts ${columns}.`;
}
