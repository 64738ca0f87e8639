import { CsvError, parse, type Options } from 'csv-parse';
import { parse as parseWhole } from 'csv-parse/sync';
import { pipeline, Readable } from 'node:stream';
import { inputError } from '../../base/errors';
import { countOf } from '../../base/format';
import type { RowFile, Wanted } from './rowFile';
import { headOf, MAX_ROW_LENGTH, type TextStream } from './textStream';

const SEPARATORS = [',', '\t', ';', '|'];
/** The separator for a file of one column, whose commas are text. */
const NO_SEPARATOR = '\0';
const MAX_TITLE_LINES = 20;

interface Header {
  /** How many lines come before the header. */
  skipped: number;
  separator: string;
  names: string[];
}

function optionsFor(separator: string): Options {
  // Files with tabs are often written with no quoting at all.
  const relaxed = separator === '\t' || separator === NO_SEPARATOR;
  return { delimiter: separator, record_delimiter: '\n', relax_column_count: true, relax_quotes: relaxed };
}

/** The header is the first line that names a known column. Titles and `sep=` lines may come before it. */
function findHeader(head: string, wanted: Wanted): Header {
  const candidates = head
    .split('\n', MAX_TITLE_LINES)
    .map((text, skipped): Header => {
      const split = (separator: string): Header => {
        const options = { ...optionsFor(separator), relax_quotes: true, skip_records_with_error: true };
        return { skipped, separator, names: parseWhole(text, options).at(0) ?? [] };
      };
      return [NO_SEPARATOR, ...SEPARATORS].map(split).sort((a, b) => b.names.length - a.names.length)[0];
    })
    .filter(({ names }) => names.some((name) => name.trim()));
  const named = candidates.find(({ names }) => names.some(wanted.column));
  return named ?? candidates.at(0) ?? { skipped: 0, separator: ',', names: [] };
}

function requireClearHeader({ skipped, names }: Header, file: string, wanted: Wanted): void {
  const twice = names.find(
    (name, at) => wanted.column(name) && names.findIndex((other) => other.trim() === name.trim()) < at,
  );
  if (twice) throw inputError(`${file}:${skipped + 1}`, `two columns are named "${twice}"`, 'Rename one of them');
}

async function* afterLines(stream: TextStream, count: number): AsyncGenerator<string> {
  for await (let text of stream()) {
    // The header was found in the first piece, so all that is skipped lies there.
    for (; count > 0; count--) text = text.slice(text.indexOf('\n') + 1);
    yield text;
  }
}

/** An empty cell is a missing value. Spaces in a cell are kept, since they are tokens. */
export function csvRows(file: string, stream: TextStream, wanted: Wanted): RowFile {
  return {
    unit: 'line',
    async scan(visit) {
      const header = findHeader(await headOf(stream), wanted);
      requireClearHeader(header, file, wanted);
      const { skipped, separator, names } = header;
      // Where the header has a space after each separator, that one space is no part of a cell.
      const padded = names.length > 1 && names.slice(1).every((name) => name.startsWith(' '));
      const delimiter = padded ? [`${separator} `, separator] : separator;
      const parser = parse({ ...optionsFor(separator), delimiter, info: true, max_record_size: MAX_ROW_LENGTH });
      const records: AsyncIterable<{ record: string[]; info: { lines: number } }> = pipeline(
        Readable.from(afterLines(stream, skipped)),
        parser,
        () => {},
      );
      const nextStep =
        'Put quotes around any cell that contains a separator or a line break, and double each quote inside it';
      const fewest = names.findLastIndex(wanted.column) + 1;
      let next = skipped + 1;
      try {
        for await (const { record: cells, info } of records) {
          const line = next;
          next = skipped + info.lines + 1;
          // Files joined with cat repeat their header.
          if (cells.every((cell) => !cell.trim()) || cells.every((cell, at) => cell.trim() === names[at]?.trim()))
            continue;
          if (cells.length < fewest || cells.slice(names.length).some(Boolean)) {
            const cause = `this row has ${countOf(cells.length, 'cell')}, but the header has ${names.length}`;
            throw inputError(`${file}:${line}`, cause, nextStep);
          }
          if (!visit(line, () => Object.fromEntries(names.map((name, at) => [name.trim(), cells[at] || null])))) return;
        }
      } catch (error) {
        if (!(error instanceof CsvError)) throw error;
        const cause = error.code === 'CSV_QUOTE_NOT_CLOSED' ? 'a quote is never closed' : 'a quote is out of place';
        throw inputError(`${file}:${skipped + Number(error.lines)}`, cause, nextStep);
      }
    },
  };
}
