/** Knows a file by its bytes, so that a copy is the same file and any change makes another. */
import { subtle } from 'node:crypto';
import { open, type FileHandle } from 'node:fs/promises';
import { MIB } from '../base/format';
import { digest, exactStamp } from './digest';
import { readBytes, statOf, unreadable } from './read';
import { keepByStamp, onceByStamp, recallByStamp } from './stampCache';

// Stored digests depend on these three numbers, so they must never change.
const BLOCK_BYTES = 2 * MIB;
const SAMPLED_PLACES = 32;
const SAMPLED_BYTES = 32 * 1024;
/** Node's thread pool has four threads. */
const BLOCKS_AT_ONCE = 4;

export interface FileContent {
  size: number;
  stamp: string;
  /** The digest of a mebibyte from all over the file, which shows nearly any new training at once. */
  sample: string;
  /** The digest of all its bytes. */
  digest: string;
}

const underWay = new Map<string, Promise<string>>();
/** For a machine whose cache cannot be written. */
const hashed = new Map<string, string>();
let latest: Promise<unknown> = Promise.resolve();

/** Node reads and hashes each block in its thread pool, so the calling thread stays free. */
async function hashBlocks(handle: FileHandle, size: number): Promise<string> {
  const hashes = new Uint8Array(32 * Math.ceil(size / BLOCK_BYTES));
  let next = 0;
  const work = async (): Promise<void> => {
    const buffer = new Uint8Array(Math.min(size, BLOCK_BYTES));
    for (let block; (block = next++) * BLOCK_BYTES < size;) {
      const bytes = buffer.subarray(0, Math.min(BLOCK_BYTES, size - block * BLOCK_BYTES));
      for (let done = 0; done < bytes.length;) {
        const { bytesRead } = await handle.read(bytes, done, bytes.length - done, block * BLOCK_BYTES + done);
        if (bytesRead === 0) throw new Error('the file is truncated');
        done += bytesRead;
      }
      hashes.set(new Uint8Array(await subtle.digest('SHA-256', bytes)), 32 * block);
    }
  };
  await Promise.all(Array.from({ length: BLOCKS_AT_ONCE }, work));
  return digest(hashes);
}

async function hashFile(file: string, size: number, stamp: string): Promise<string> {
  let handle: FileHandle | undefined;
  try {
    handle = await open(file);
    const hash = await hashBlocks(handle, size);
    if (exactStamp(file) === stamp) hashed.set(stamp, keepByStamp(['digest', stamp], hash));
    return hash;
  } catch (error) {
    throw unreadable(file, error);
  } finally {
    underWay.delete(stamp);
    await handle?.close();
  }
}

const knownDigest = (stamp: string): string | undefined => hashed.get(stamp) ?? recallByStamp(['digest', stamp]);
const isSampledWhole = (size: number): boolean => size <= SAMPLED_PLACES * SAMPLED_BYTES;

function sampleOf(file: string, size: number, stamp: string): string {
  if (isSampledWhole(size)) return digest(readBytes(file, 0, size));
  const placeOf = (index: number): number => Math.floor((index * (size - SAMPLED_BYTES)) / (SAMPLED_PLACES - 1));
  return onceByStamp(['sample', stamp], () =>
    digest(...Array.from({ length: SAMPLED_PLACES }, (_, index) => readBytes(file, placeOf(index), SAMPLED_BYTES))),
  );
}

/** Each file is read once, and one file at a time. */
export async function contentOf(file: string): Promise<FileContent> {
  const [stamp, size] = [exactStamp(file), statOf(file)?.size ?? 0];
  const sample = sampleOf(file, size, stamp);
  const known = knownDigest(stamp) ?? underWay.get(stamp);
  if (known) return { size, stamp, sample, digest: await known };
  const hashing = latest.then(() => hashFile(file, size, stamp));
  underWay.set(stamp, hashing);
  latest = hashing.catch(() => undefined);
  return { size, stamp, sample, digest: await hashing };
}

/** Reads at most a mebibyte. "unconfirmed" means that the sample matches, and only `contentOf` can tell for sure. */
export function compareContent(file: string, earlier: FileContent): 'same' | 'different' | 'unconfirmed' | 'missing' {
  try {
    const stamp = exactStamp(file);
    if (stamp === earlier.stamp) return 'same';
    if (statOf(file)?.size !== earlier.size) return 'different';
    const known = knownDigest(stamp);
    if (known) return known === earlier.digest ? 'same' : 'different';
    if (sampleOf(file, earlier.size, stamp) !== earlier.sample) return 'different';
    return isSampledWhole(earlier.size) ? 'same' : 'unconfirmed';
  } catch {
    return 'missing';
  }
}
