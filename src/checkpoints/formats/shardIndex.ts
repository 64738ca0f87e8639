import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inputError, type InputError } from '../../base/errors';
import { isObject } from '../../base/json';
import { readJsonObject } from '../../files/read';
import { damaged, missingShard } from '../damage';
import type { TensorMap } from '../tensors/tensor';

const PLAIN_NAME = /^[^\\/\0]+$/;
const WEIGHTS_NAME = /\.(safetensors|bin|pth?|ckpt|pdparams)$/;

function readIndex(indexFile: string): { tensorNames: string[]; files: string[] } {
  const { weight_map: shardOf } = readJsonObject(indexFile);
  if (!isObject(shardOf)) throw damaged(indexFile, 'this index has no weight_map');
  const files = [...new Set(Object.values(shardOf))].map((shard) => {
    const refuse = (cause: string): InputError =>
      inputError(
        indexFile,
        `${JSON.stringify(shard).slice(0, 200)} ${cause}`,
        'Keep the shards in the same folder as their index, under their original names',
      );
    if (typeof shard !== 'string' || !PLAIN_NAME.test(shard)) throw refuse('is not a file in this folder');
    if (!WEIGHTS_NAME.test(shard)) throw refuse('is not the name of a weights file');
    return join(dirname(indexFile), shard);
  });
  return { tensorNames: Object.keys(shardOf), files };
}

export function shardFiles(indexFile: string): string[] {
  return readIndex(indexFile).files;
}

/** Reads every shard that a *.index.json lists. */
export function readShards(indexFile: string, readShard: (file: string) => TensorMap): TensorMap {
  const { tensorNames, files } = readIndex(indexFile);
  const tensors: TensorMap = new Map();
  for (const file of files) {
    if (!existsSync(file)) throw missingShard(file);
    for (const [name, tensor] of readShard(file)) {
      if (tensors.has(name)) throw damaged(file, `${name} is also in another shard`);
      tensors.set(name, tensor);
    }
  }
  const missing = tensorNames.find((name) => !tensors.has(name));
  if (missing) throw damaged(indexFile, `this index lists ${missing}, but no shard contains it`);
  return tensors;
}
