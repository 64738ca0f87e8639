import type { Line, Values } from '../grammar';
import type { Output } from '../output';
import { parseDict } from '../python';

/** The numbers of the dict that starts at `brace`; none, and counted as skipped, if the dict is damaged. */
export function dictValues(line: Line, brace: number, output: Output): Values {
  const { values, end } = parseDict(line.text, brace);
  if (end !== undefined || line.cut || values.size === 0) return values;
  output.skipped('row that breaks off', line.number);
  return new Map();
}
