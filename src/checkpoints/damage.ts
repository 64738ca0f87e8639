import { realpathSync, statSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { inputError, type InputError } from '../base/errors';
import { fileStamp } from '../files/digest';
import { isInside } from '../files/folders';
import { readBytes, realPathOf, unreadable } from '../files/read';

const WAIT_OR_COPY_AGAIN = 'If the trainer is still saving, wait and try again; otherwise copy the checkpoint again';

/** Every weights format starts with a header of at least this many bytes. */
const START_BYTES = 8;

export function damaged(file: string, cause: string): InputError {
  return inputError(file, cause, WAIT_OR_COPY_AGAIN, 'incomplete');
}

export function missingShard(file: string): InputError {
  return damaged(file, 'this shard is missing, so the checkpoint is incomplete');
}

/** Stamps each file under its real path, so that a change while a job runs is noticed. */
export function stampsOf(files: string[]): Map<string, string> {
  return new Map(files.map(realPathOf).map((file) => [file, fileStamp(file)]));
}

export interface WeightsFile {
  /** The path as the user knows it, for messages. */
  name: string;
  /** The path with links resolved. */
  path: string;
  size: number;
  start: Buffer;
}

/** A link's target may be named like weights, or by a hash as in the caches of Hugging Face, DVC and git-annex. */
const LINK_TARGET = /\.(safetensors|bin|pth?|ckpt|pdparams|onnx|distcp|(onnx_|meta)?data)$|[0-9a-f]{30}/;

/** Matches the start of a ZIP, a pickle or a safetensors file. No text file starts like this. */
// eslint-disable-next-line no-control-regex
const WEIGHTS_START = /^(PK\x03\x04|\x80[\x02-\x05]|.{4}\0{4})/s;

/** A model that was cloned or unpacked brings its own links, which must not lead to the user's other files. */
export function requireLinkToWeights(name: string, start?: Buffer): void {
  const target = realPathOf(name);
  if (isInside(realPathOf(dirname(name)), target) || LINK_TARGET.test(basename(target))) return;
  if (start && WEIGHTS_START.test(start.toString('latin1'))) return;
  const cause = `this is a link to ${target}, which is outside the model folder and is not named like a weights file`;
  throw inputError(name, cause, "If that file contains the model's weights, copy it here");
}

/** The checks that every format starts with. */
export function openWeightsFile(name: string): WeightsFile {
  let path: string, size: number;
  try {
    path = realpathSync(name);
    size = statSync(path).size;
  } catch (error) {
    throw unreadable(name, error);
  }
  if (size < START_BYTES) throw damaged(name, `this file is incomplete: it has only ${size} bytes`);
  const start = Buffer.from(readBytes(name, 0, START_BYTES));
  if (start.toString() === 'version ')
    throw inputError(name, 'this file is a Git LFS pointer, not the weights', 'Run "git lfs pull" in its repository');
  requireLinkToWeights(name, start);
  return { name, path, size, start };
}
