// Reads Parquet page by page. hyparquet decodes whole row groups, and pandas puts a million rows in one.
import type { ColumnMetaData, RowGroup, SchemaTree } from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { assembleColumn } from 'hyparquet/src/assemble.js';
import { parquetHeader, readPage } from 'hyparquet/src/column.js';
import { convert, DEFAULT_PARSERS } from 'hyparquet/src/convert.js';
import {
  getMaxDefinitionLevel,
  getMaxRepetitionLevel,
  getPhysicalColumns,
  getTreePath,
  isFlatColumn,
} from 'hyparquet/src/schema.js';
import { inputError } from '../../base/errors';
import { readBytes } from '../../files/read';
import { parseWritten } from './writtenJson';

type Page = ReturnType<typeof readPage>;
type Leaf = Parameters<typeof assembleColumn>[1] extends Map<string, infer Pages> ? Pages : never;

/** Enough for a page's header with its statistics. */
const HEADER_BYTES = 32 * 2 ** 10;
/** Writers aim at pages of 1 MiB but check only every 1,024 rows, so real pages can be far larger. */
const MOST_PAGE_BYTES = 2 ** 30;
const MOST_PAGE_VALUES = 2 ** 26;

/** A value of Parquet's JSON type, whose nulls were written on purpose. */
export class JsonCell {
  constructor(readonly value: unknown) {}
}

const parsers = {
  ...DEFAULT_PARSERS,
  jsonFromBytes: (bytes: Uint8Array) => new JsonCell(parseWritten(new TextDecoder().decode(bytes))),
};

/** `passesOver` is asked with each page's number of values, before the page is read. */
function* dataPages(
  file: string,
  chunk: ColumnMetaData,
  schemaPath: SchemaTree[],
  passesOver: (values: number) => boolean,
): Generator<Page, void> {
  const { element } = schemaPath[schemaPath.length - 1];
  const decoder = { ...chunk, pathInSchema: chunk.path_in_schema, element, schemaPath, parsers, compressors };
  let at = Number(chunk.dictionary_page_offset || chunk.data_page_offset);
  const end = at + Number(chunk.total_compressed_size);
  const readerOf = (from: number, bytes: number): Parameters<typeof readPage>[0] => ({
    view: new DataView(readBytes(file, from, Math.min(bytes, end - from)).buffer),
    offset: 0,
  });
  let dictionary: Page['data'];
  let readDictionary: (() => Page) | undefined;
  while (at < end) {
    const head = readerOf(at, HEADER_BYTES);
    const header = parquetHeader(head);
    if (!(header.compressed_page_size >= 0)) throw new Error('a page has no size');
    const { num_values: values = 0 } =
      header.data_page_header ?? header.data_page_header_v2 ?? header.dictionary_page_header ?? {};
    if (
      Math.max(header.compressed_page_size, header.uncompressed_page_size) > MOST_PAGE_BYTES ||
      values > MOST_PAGE_VALUES
    )
      throw inputError(
        file,
        'a page is over the limit of 1 GiB or 67 million values',
        'Save it with smaller row groups',
      );
    const start = at + head.offset;
    const read = (): Page => readPage(readerOf(start, header.compressed_page_size), header, decoder, dictionary, 0);
    at = start + header.compressed_page_size;
    if (header.type === 'DICTIONARY_PAGE') readDictionary = read;
    else if (!passesOver(values)) {
      // A dictionary of long texts is as large as a page, and serves only the first pages.
      const needsIt = (header.data_page_header ?? header.data_page_header_v2)?.encoding.endsWith('_DICTIONARY');
      dictionary = needsIt
        ? (dictionary ?? (readDictionary && convert(readDictionary().data ?? [], decoder)))
        : undefined;
      yield read();
    }
  }
}

/** Reads one leaf column as if the row group held only `rows`. They must ascend, within a call and from one to the next. */
function leafReader(file: string, chunk: ColumnMetaData, schemaPath: SchemaTree[]): (rows: number[]) => Leaf {
  const [present, isFlat] = [getMaxDefinitionLevel(schemaPath), getMaxRepetitionLevel(schemaPath) === 0];
  let [row, wanted, level, levels, value] = [-1, 0, 0, 0, 0];
  let page: Page | undefined;
  const pages = dataPages(file, chunk, schemaPath, (count) => {
    const isPassed = isFlat && row + count < wanted;
    if (isPassed) row += count;
    return isPassed;
  });
  return (rows) => {
    const [values, definitions, repetitions]: [unknown[], number[], number[]] = [[], [], []];
    const last = rows[rows.length - 1];
    for (let next = 0; !(isFlat && row === last);) {
      if (!page || level === levels) {
        [page, wanted] = [undefined, rows[next] > row ? rows[next] : rows[next + 1]];
        page = pages.next().value ?? undefined;
        if (!page) break;
        [level, levels, value] = [0, page.definitionLevels?.length || (page.data?.length ?? 0), 0];
        continue;
      }
      const [definition, repetition] = [page.definitionLevels?.[level] ?? present, page.repetitionLevels?.[level] ?? 0];
      if (repetition === 0 && row === last) break;
      if (repetition === 0 && ++row > rows[next]) next++;
      if (row === rows[next]) {
        definitions.push(definition);
        repetitions.push(repetition);
        if (definition === present) values.push(page.data?.[value]);
      }
      if (definition === present) value++;
      level++;
    }
    if (row < last) throw new Error('a column is truncated');
    const [definitionLevels, repetitionLevels] = [Uint8Array.from(definitions), Uint8Array.from(repetitions)];
    return { skipped: 0, data: [values], definitionLevels, repetitionLevels };
  };
}

/** Reads the cells of one top-level column at `rows`, which count from the row group's start and must keep ascending. */
export function cellReader(
  file: string,
  group: RowGroup,
  root: SchemaTree,
  column: SchemaTree,
): (rows: number[]) => unknown[] {
  const wanted = getPhysicalColumns({ ...root, children: [column] });
  const readers = group.columns.flatMap(({ meta_data: chunk }) => {
    if (chunk?.path_in_schema[0] !== column.element.name || !wanted.includes(chunk.path_in_schema.join('.'))) return [];
    return {
      path: chunk.path_in_schema.join('.'),
      read: leafReader(file, chunk, getTreePath(root, chunk.path_in_schema)),
    };
  });
  return (rows): unknown[] => {
    if (readers.length > 0 && isFlatColumn([root, column])) return readers[0].read(rows).data[0] as unknown[];
    return assembleColumn(
      column,
      new Map(readers.map(({ path, read }) => [path, read(rows)])),
      parsers,
      0,
      rows.length,
    );
  };
}
