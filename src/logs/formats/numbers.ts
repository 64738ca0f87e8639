const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;
const NON_FINITE = /^([+-]?)(nan|inf|infinity|∞)$/i;
/** What Python prints for a NumPy scalar or a tensor of one element. */
const WRAPPED = /^(?:(?:np|numpy)\.(?:float|int)\d+|tensor)\(([^,()]+)(?:, \w+=[^()]*)?\)$/;

/** The number that a text spells, with a point as its decimal mark. */
export function numberIn(text: string): number | undefined {
  if (DECIMAL.test(text)) return Number(text);
  const trimmed = text.trim();
  const bare = WRAPPED.exec(trimmed)?.[1] ?? trimmed;
  if (DECIMAL.test(bare)) return Number(bare);
  const special = NON_FINITE.exec(bare);
  if (!special) return undefined;
  if (special[2].toLowerCase() === 'nan') return NaN;
  return special[1] === '-' ? -Infinity : Infinity;
}
