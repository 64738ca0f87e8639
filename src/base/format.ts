import { inputError } from './errors';

/** Four significant digits. Whole numbers are shown whole. */
export function formatNumber(value: number): string {
  if (!Number.isFinite(value) || Number.isSafeInteger(value)) return String(value);
  const size = Math.abs(value);
  if (size < 1e-4 || size >= 1e7) return value.toExponential(3);
  return size >= 1000 ? value.toFixed(0) : value.toPrecision(4);
}

/** A share that is not 0 or 1 is never rounded to either, since "none" and "all" would be wrong. */
export function formatPercent(share: number | null, decimals = 1): string {
  if (share === null) return '–';
  const [text, least] = [(100 * share).toFixed(decimals), 10 ** -decimals];
  if (share > 0 && Number(text) === 0) return `<${least.toFixed(decimals)}%`;
  if (share < 1 && Number(text) === 100) return `>${(100 - least).toFixed(decimals)}%`;
  return `${Number(text).toFixed(decimals)}%`;
}

export function countOf(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}

/** The unit in which a duration of this size reads best, as its length in seconds and its name. */
export function secondsUnit(size: number): [number, string] {
  return size < 120 ? [1, 's'] : size < 7200 ? [60, 'min'] : size < 172_800 ? [3600, 'h'] : [86_400, 'd'];
}

export function formatSeconds(seconds: number): string {
  const [unit, name] = secondsUnit(Math.abs(seconds));
  return `${Number((seconds / unit).toPrecision(3))} ${name}`;
}

export const MIB = 2 ** 20;
export const GIB = 2 ** 30;

/** Reads sizes such as "512M", "1.5GB" or "4 GiB". Units are powers of 1024, as in Slurm and Docker. */
export function parseSize(text: string, where: string): number {
  const match = /^(\d+(?:\.\d+)?)\s*(?:([kmgt])(?:i?b)?|b)?$/i.exec(text.trim());
  const power = match?.[2] ? 'kmgt'.indexOf(match[2].toLowerCase()) + 1 : 0;
  const bytes = Math.round(Number(match?.[1]) * 1024 ** power);
  if (!(bytes > 0)) throw inputError(where, `"${text}" is not a size`, 'Write it as 800MB or 4GB');
  return bytes;
}

export function formatSize(bytes: number): string {
  return bytes >= GIB ? `${(Math.ceil((bytes / GIB) * 10) / 10).toFixed(1)} GB` : `${Math.ceil(bytes / MIB)} MB`;
}

export const capitalized = (text: string): string => text[0].toUpperCase() + text.slice(1);

export const numberOrDash = (value: number | null): string => (value === null ? '–' : formatNumber(value));

/** Lists up to `most` items and counts the rest, as in "a, b and 3 more". */
export function shortList(items: readonly (string | number)[], most: number): string {
  return items.slice(0, most).join(', ') + (items.length > most ? ` and ${items.length - most} more` : '');
}
