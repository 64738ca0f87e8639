// Fetches the texts of the responses that are shown.
import { inputError } from '../../../base/errors';
import { toJson } from '../../../base/json';
import { groupBy } from '../../../base/lists';
import { excerptOf, type Shortening } from '../../../metrics/rollouts/excerpt';
import type { RolloutGroup, RolloutResponse, WholeResponse } from '../../../metrics/rollouts/view';
import type { ScoredGroup } from './groups';
import type { Work } from './parts';
import { contentOf, promptIdOf, type ScannedRow } from './scan';

const FIELD_SHORTENING: Shortening = { width: 80, keepsStart: true };

export const idOf = ({ part, index }: ScannedRow): string => `${part.name}:${index + 1}`;

/** Reads each part once, in its own order. */
export function* fetchRows(rows: ScannedRow[], use: (row: ScannedRow, content: WholeResponse) => void): Work<void> {
  for (const [part, some] of groupBy(rows, (row) => row.part)) {
    some.sort((first, second) => first.index - second.index);
    let next = 0;
    for (const dumped of part.reader.at(some.map(({ index }) => index))) {
      const [row, content] = [some[next], dumped && contentOf(dumped)];
      // A text must never stand beside the reward of another.
      if (content?.text.length !== row.length || promptIdOf(content.prompt) !== row.promptId) break;
      use(row, { ...content, match: row.match });
      next++;
      yield;
    }
    if (next < some.length)
      throw inputError(part.file, 'this file was overwritten while it was being read', 'Try again');
  }
}

type Shown = WholeResponse & { isCut?: boolean; isPromptCut?: boolean };

function shortened({ prompt, text, match, fields }: WholeResponse, shortening: Shortening): Shown {
  let isCut = text.length > shortening.width;
  const brief = Object.entries(fields).map(([name, cell]): [string, unknown] => {
    const written = typeof cell === 'string' ? cell : toJson(cell);
    if (written.length <= FIELD_SHORTENING.width) return [name, cell];
    isCut = true;
    return [name, excerptOf(written, FIELD_SHORTENING).text];
  });
  // A copy, since an excerpt would keep its whole text in memory.
  return structuredClone({
    ...excerptOf(text, shortening, match),
    prompt: excerptOf(prompt, { ...shortening, keepsStart: false }).text,
    fields: Object.fromEntries(brief),
    isCut,
    isPromptCut: prompt.length > shortening.width,
  });
}

export function* withTexts(groups: ScoredGroup[], shortening: Shortening | undefined): Work<RolloutGroup[]> {
  const contents = new Map<ScannedRow, Shown>();
  const leaders = new Set(groups.map(({ responses }) => responses[0].row));
  yield* fetchRows(
    groups.flatMap(({ responses }) => responses.map(({ row }) => row)),
    (row, content) => {
      const kept = leaders.has(row) ? content : { ...content, prompt: '' };
      contents.set(row, shortening ? shortened(kept, shortening) : kept);
    },
  );
  return groups.map(({ responses, ...group }) => {
    const { prompt, isPromptCut } = contents.get(responses[0].row) as Shown;
    const filled = responses.map(({ row, ...scores }): RolloutResponse => {
      const { text, match, fields, isCut } = contents.get(row) as Shown;
      return { text, ...scores, id: idOf(row), length: row.length, match, fields, isCut };
    });
    return { prompt, ...group, isCut: isPromptCut, responses: filled };
  });
}
