import type { Bar } from './bars';
import type { Output } from './output';

export type Values = Map<string, number>;

/** A line with its colours, progress bars and prefixes taken off. */
export interface Line {
  text: string;
  number: number;
  /** The launcher's prefix, which tells apart processes that share the log. */
  source: string;
  /** The logger's prefix. */
  header: string;
  /** True if the line's end is lost. No half value is left in `text`. */
  cut: boolean;
}

/** Reads one kind of line. Its fields are plain data, so that it can be copied to try an unfinished line. */
export interface Grammar {
  /** Every line of interest holds one of these, before its colours and prefixes are taken off. */
  readonly cues: readonly string[];
  /** True inside a block, where every line is of interest. */
  readonly inBlock?: boolean;
  /** Returns true if the line is this grammar's own. */
  read(line: Line, output: Output): boolean;
  /** Sees only bars that have a label. */
  bar?(bar: Bar, line: number, output: Output): void;
  /** Hands over what was waiting for a later line. */
  end?(output: Output): void;
}

export function copyOf<T extends object>(plain: T): T {
  return Object.setPrototypeOf(structuredClone(plain), Object.getPrototypeOf(plain) as object) as T;
}
