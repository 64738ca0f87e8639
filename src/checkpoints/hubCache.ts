import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expandHome, fromEnvironment, xdgCacheFolder } from '../files/folders';
import { readJsonObject } from '../files/read';
import { isObject } from '../protocol/json';
import { CONFIG_FILE, SHARD_INDEX_FILE, WEIGHTS_FILE } from './layout';

export function isHubId(name: string): boolean {
  return /^(\w[\w.-]*\/)?\w[\w.-]*$/.test(name) && !/\.\.|--/.test(name);
}

export function hubHome(): string {
  return expandHome(fromEnvironment('HF_HOME') ?? join(xdgCacheFolder(), 'huggingface'));
}

export function hubCacheFolder(): string {
  const chosen = fromEnvironment('HF_HUB_CACHE') ?? fromEnvironment('HUGGINGFACE_HUB_CACHE');
  return chosen ? expandHome(chosen) : join(hubHome(), 'hub');
}

export function repositoryFolder(id: string): string {
  return join(hubCacheFolder(), `models--${id.replace('/', '--')}`);
}

/** The id of the model that a snapshot folder belongs to, if it is one. */
export function hubIdOf(folder: string): string | undefined {
  return /[\\/]models--([^\\/]+)[\\/]snapshots[\\/][^\\/]+$/.exec(folder)?.[1].replace('--', '/');
}

export function shardNames(indexFile: string): string[] {
  const { weight_map: shardOf } = readJsonObject(indexFile);
  return isObject(shardOf) ? [...new Set(Object.values(shardOf).map(String))] : [];
}

/** The main branch's snapshot, if it has its config and all of its weights. */
export function findInHubCache(id: string): string | undefined {
  const head = join(repositoryFolder(id), 'refs', 'main');
  if (!isHubId(id) || !existsSync(head)) return undefined;
  const snapshot = join(repositoryFolder(id), 'snapshots', readFileSync(head, 'utf8').trim());
  const index = join(snapshot, SHARD_INDEX_FILE);
  const weights = existsSync(index) ? shardNames(index) : [WEIGHTS_FILE];
  return [CONFIG_FILE, ...weights].every((name) => existsSync(join(snapshot, name))) ? snapshot : undefined;
}
