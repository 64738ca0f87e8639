import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { readJsonObject } from '../files/read';
import { inputError } from '../protocol/errors';
import { isObject } from '../protocol/json';
import { damaged, missingShard } from './damage';
import type { TensorMap } from './tensor';

export function shardNames(indexFile: string): string[] {
  const { weight_map: shardOf } = readJsonObject(indexFile);
  return isObject(shardOf) ? [...new Set(Object.values(shardOf).map(String))] : [];
}

/** Reads every shard that a *.index.json lists. */
export function readShards(indexFile: string, readShard: (file: string) => TensorMap): TensorMap {
  const { weight_map: shardOf } = readJsonObject(indexFile);
  if (!isObject(shardOf)) throw damaged(indexFile, 'it has no weight_map');
  const tensors: TensorMap = new Map();
  for (const shard of new Set(Object.values(shardOf))) {
    if (typeof shard !== 'string' || shard !== basename(shard)) {
      throw inputError(
        indexFile,
        `${JSON.stringify(shard)} is not a file in this folder`,
        'Keep shards beside the index',
      );
    }
    const file = join(dirname(indexFile), shard);
    if (!existsSync(file)) throw missingShard(file);
    for (const [name, tensor] of readShard(file)) {
      if (tensors.has(name)) throw damaged(file, `${name} is in another shard too`);
      tensors.set(name, tensor);
    }
  }
  const missing = Object.keys(shardOf).find((name) => !tensors.has(name));
  if (missing) throw damaged(indexFile, `it lists ${missing}, which no shard holds`);
  return tensors;
}
