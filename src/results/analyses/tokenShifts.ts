/** Which tokens a checkpoint gives more or less probability than the reference does, over the whole vocabulary. */
import { formatColumns } from '../../base/columnFormat';
import type { SetShifts, ShiftedToken } from './result';

const MOST_KEPT = 50;
export const SHIFTS_SHOWN = 15;

export const SHIFTS_NOTE =
  "Each model's expected count of a token is its probability summed over all scored positions. The change is the checkpoint's count minus the reference's.";

/** `p` and `q` hold each token's probability summed over a set's scored positions. `written` lists the tokens at those. */
export function shiftsOf(
  p: Float64Array,
  q: Float64Array,
  written: number[],
  labelOf: (id: number) => string,
): SetShifts {
  const counts = new Map<number, number>();
  for (const id of written) counts.set(id, (counts.get(id) ?? 0) + 1);
  const shifts = p.map((mass, id) => mass - q[id]);
  const most = (sign: number): ShiftedToken[] =>
    [...shifts.keys()]
      .filter((id) => sign * shifts[id] > 0)
      .sort((first, second) => sign * (shifts[second] - shifts[first]))
      .slice(0, MOST_KEPT)
      .map((id) => ({ id, label: labelOf(id), shift: shifts[id], p: p[id], q: q[id], count: counts.get(id) ?? 0 }));
  return { positions: written.length, promoted: most(1), suppressed: most(-1) };
}

export const SHIFT_COLUMNS = ['change', 'checkpoint', 'reference', 'count in the text'];

export function shiftCells(tokens: ShiftedToken[]): string[][] {
  return formatColumns(tokens.map(({ label, shift, p, q, count }) => [label, shift, p, q, count]));
}
