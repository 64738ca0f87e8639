/** Downloads a file whose checksum is known, going on from whatever an earlier attempt or process left. */
import { createHash } from 'node:crypto';
import { createReadStream, existsSync, renameSync, rmSync, truncateSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { MIB } from '../../base/format';
import { bytesArrived, PartialFile, sizeOf } from './partial';
import { requestOnce, type Request } from './request';
import { Interrupted, pause, Refused, withRetries } from './retry';

const RANGE_NOT_SATISFIABLE = 416;

export interface Download extends Request {
  file: string;
  /** The unfinished file is named after this path, which is on the same disk as `file`. */
  stem: string;
  /** Undefined if the server did not say. */
  bytes: number | undefined;
  /** SHA-256, or Git's id of the blob. */
  checksum: string;
  onProgress: (bytesDone: number) => void;
}

/** The bytes that arrived are not those of the file. */
class Damaged extends Error {}

/** Where a response's body belongs. A server may ignore the range and send the whole file. */
function startOf({ status, headers }: Response, asked: number): number {
  if (status !== 206) return 0;
  const start = Number(/^bytes (\d+)-/.exec(headers.get('content-range') ?? '')?.[1]);
  if (start <= asked) return start;
  throw new Damaged('the server sent the wrong byte range');
}

/** A login page, or any other file of the wrong size, is refused before it can overwrite what has arrived. */
function requireSize({ status, headers }: Response, bytes: number | undefined): void {
  const sent = Number(headers.get('content-length') ?? bytes);
  if (bytes === undefined || status === 206 || headers.has('content-encoding') || sent === bytes) return;
  throw new Error(`the file sent is ${sent > bytes ? 'larger' : 'smaller'} than expected`);
}

async function fetchRest(download: Download, path: string): Promise<void> {
  const { bytes, onProgress } = download;
  const output = await open(path, 'r+');
  try {
    let { size: position } = await output.stat();
    if (position > 0 && position >= (bytes ?? Infinity)) return;
    // Ranges count the bytes as they are sent, so those must not be compressed.
    const range = position > 0 ? { range: `bytes=${position}-` } : undefined;
    const headers = { ...download.headers, 'accept-encoding': 'identity', ...range };
    await requestOnce({ ...download, headers }, async (response, chunks) => {
      requireSize(response, bytes);
      position = startOf(response, position);
      for await (const chunk of chunks) {
        if (position + chunk.length > (bytes ?? Infinity)) throw new Damaged('the file sent is larger than expected');
        if (!existsSync(path)) throw new Error('the partly downloaded file was deleted');
        for (let done = 0; done < chunk.length;)
          done += (await output.write(chunk, done, chunk.length - done, position + done)).bytesWritten;
        onProgress((position += chunk.length));
      }
    });
    if (position < (bytes ?? 0)) throw new Interrupted('the download ended early');
    await output.sync();
  } catch (error) {
    throw error instanceof Refused && error.status === RANGE_NOT_SATISFIABLE ? new Damaged(error.message) : error;
  } finally {
    await output.close();
  }
}

/** Reads the file back, since its parts may come from several connections and processes. */
async function verify({ checksum, signal }: Download, path: string): Promise<void> {
  const isSha256 = checksum.length === 64;
  const hash = isSha256 ? createHash('sha256') : createHash('sha1').update(`blob ${sizeOf(path)}\0`);
  await pipeline(createReadStream(path, { highWaterMark: MIB }), hash, { signal });
  if (hash.digest('hex') !== checksum)
    throw new Damaged(`the file does not match its ${isSha256 ? 'SHA-256 ' : ''}checksum`);
}

/** A resumed file that proves damaged is fetched once more from its start, since the fault may be in the older part. */
async function complete(download: Download, path: string, mayRestart = true): Promise<void> {
  let isResumed = false;
  const attempt = (): Promise<void> => {
    isResumed = sizeOf(path) > 0;
    return fetchRest(download, path);
  };
  try {
    download.onProgress(sizeOf(path));
    await withRetries(download, attempt, () => sizeOf(path));
    await verify(download, path);
  } catch (error) {
    if (!(error instanceof Damaged)) throw error;
    truncateSync(path);
    if (!isResumed || !mayRestart) throw error;
    download.onWait?.('The resumed download is corrupted, so the file is being downloaded again from the start.');
    await complete(download, path, false);
  }
}

/** `file` appears whole and verified, or not at all. After a failure or a cancellation, what has arrived is kept. */
export async function downloadFile(download: Download): Promise<void> {
  const { file, stem, signal, onProgress, onWait } = download;
  const partial = new PartialFile(stem);
  for (let looks = 0; !existsSync(file); looks++) {
    if (!partial.take()) {
      if (looks === 1)
        onWait?.(
          'Another process started this download. RunLens will continue when that process finishes or is found to have stopped.',
        );
      onProgress(bytesArrived(stem));
      await pause(100 + Math.random() * 200, signal);
      continue;
    }
    try {
      if (!existsSync(file)) await complete(download, partial.path);
      // A job may already be reading the copy that another tool has just finished.
      if (existsSync(file)) rmSync(partial.path, { force: true });
      else renameSync(partial.path, file);
    } catch (error) {
      signal.throwIfAborted();
      // If another process took the file over while this one was paused, wait for that one.
      if (existsSync(partial.path) || !existsSync(dirname(file))) throw error;
    } finally {
      partial.release();
    }
  }
}
