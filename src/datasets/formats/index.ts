import { inputError } from '../../base/errors';
import { readBytes, statOf } from '../../files/read';
import { csvRows } from './csv';
import { jsonRows } from './json';
import { PARQUET_MAGIC, parquetRows } from './parquet';
import { plainRows } from './plain';
import type { RowFile, Wanted } from './rowFile';
import { headOf, textStream } from './textStream';

const UNREAD: [magic: string, cause: string, nextStep: string][] = [
  ['ARROW1', 'Arrow files are not supported', 'Save it with to_parquet'],
  ['\xff\xff\xff\xff', 'Arrow files are not supported', 'Save it with load_from_disk(…).to_parquet(…)'],
  ['PK\x03\x04', 'Excel workbooks and ZIP archives are not supported', 'Save the sheet as CSV, or unpack the archive'],
  ['\x28\xb5\x2f\xfd', 'Zstandard files are not supported', 'Decompress it with unzstd'],
  ['version https://git-lfs', 'this is a Git LFS pointer, not the data', 'Run git lfs pull'],
];
const MAGIC_BYTES = 32;
const GZIP_MAGIC = '\x1f\x8b';
const STARTS_AS_JSON = /^\s*(\[\s*)?\{\s*"/;

/** Picks the format from the file's first bytes if they identify it, and otherwise from its name. */
export async function openRows(file: string, wanted: Wanted): Promise<RowFile> {
  const stats = statOf(file);
  const size = stats?.isFile() ? stats.size : MAGIC_BYTES;
  if (stats && !stats.isFile() && !stats.isDirectory())
    throw inputError(file, 'this is a pipe or a device, not a regular file', 'Save the rows in a file');
  const magic = Buffer.from(readBytes(file, 0, Math.min(size, MAGIC_BYTES))).toString('latin1');
  const unread = UNREAD.find(([start]) => magic.startsWith(start));
  if (unread) throw inputError(file, unread[1], unread[2]);
  const ending = /\.(\w+)(\.gz)?$/.exec(file.toLowerCase())?.[1] ?? '';
  if (magic.startsWith(PARQUET_MAGIC) || ending === 'parquet') return parquetRows(file, size, wanted);

  const stream = textStream(file, magic.startsWith(GZIP_MAGIC));
  if (!STARTS_AS_JSON.test(await headOf(stream))) {
    if (ending === 'csv' || ending === 'tsv') return csvRows(file, stream, wanted);
    if (['txt', 'text', 'md'].includes(ending)) return plainRows(file, stream);
  }
  return jsonRows(file, stream, wanted);
}
