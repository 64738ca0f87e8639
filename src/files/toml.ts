import { parse } from 'smol-toml';
import { inputError, messageOf } from '../base/errors';
import type { JsonObject } from '../base/json';

export function parseToml(text: string, file: string): JsonObject {
  try {
    return parse(text);
  } catch (error) {
    const line = (error as { line?: number }).line;
    const cause = messageOf(error).split('\n')[0].replace('Invalid TOML document: ', '');
    throw inputError(
      line ? `${file}:${line}` : file,
      `this file is not valid TOML (${cause})`,
      "Restore the run's original config",
    );
  }
}
