import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { copyFile, symlink } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { inputError } from '../../base/errors';
import { formatSize } from '../../base/format';
import { isObject } from '../../base/json';
import { sumOf } from '../../base/lists';
import { downloadFile } from '../../files/download/file';
import { bytesArrived } from '../../files/download/partial';
import { ask, type Request } from '../../files/download/request';
import type { Waiting } from '../../files/download/retry';
import { PARTIAL_SUFFIX, writeAtomically } from '../../files/write';
import { HUB_WEIGHTS_FILES, INDEX_SUFFIX } from '../fileNames';
import { repositoryFolder, splitRevision } from './cache';
import { hubEndpoint, hubLogin, offlineVariable, timeoutSeconds } from './environment';
import { explained } from './failure';

const SMALL_FILES =
  /^(config|generation_config|tokenizer|tokenizer_config|special_tokens_map|chat_template)\.json$|^chat_template\.jinja$/;
const MOST_REDIRECTS = 5;

interface HubFile {
  name: string;
  /** Undefined if a mirror does not say. */
  bytes: number | undefined;
  /** SHA-256 for large files, Git's blob id for small ones. Also the file's name in the cache. */
  hash: string;
}

interface DownloadPlan {
  id: string;
  revision: string;
  commit: string;
  files: HubFile[];
  /** The size of the files that are not in the cache yet. */
  bytes: number;
  /** How much of that an earlier download left. */
  bytesKept: number;
}

function hubRequest(url: string, waiting: Waiting): Request {
  const { token } = hubLogin();
  const headers = { ...(token && { authorization: `Bearer ${token}` }), 'accept-encoding': 'identity' };
  return { ...waiting, url, headers, timeoutSeconds: timeoutSeconds('HF_HUB_ETAG_TIMEOUT') };
}

function fileUrl(id: string, commit: string, name: string): string {
  return `${hubEndpoint()}/${id}/resolve/${commit}/${name}`;
}

function blobOf(id: string, { hash }: HubFile): string {
  return join(repositoryFolder(id), 'blobs', hash);
}

async function describeFile(id: string, commit: string, name: string, waiting: Waiting): Promise<HubFile> {
  let url = new URL(fileUrl(id, commit, name));
  for (let hop = 0; hop < MOST_REDIRECTS; hop++) {
    const { headers } = await ask({ ...hubRequest(url.href, waiting), method: 'HEAD', redirect: 'manual' });
    const next = headers.has('location') ? new URL(headers.get('location') ?? '', url) : undefined;
    // A large file's hash is on the hub's own redirect, not on the storage that it points to.
    if (next?.origin === url.origin && !headers.has('x-linked-size')) {
      url = next;
      continue;
    }
    const hash = /\b([0-9a-f]{64}|[0-9a-f]{40})\b/.exec(headers.get('x-linked-etag') ?? headers.get('etag') ?? '')?.[1];
    const size = headers.get('x-linked-size') ?? (next ? null : headers.get('content-length'));
    if (hash) return { name, hash, bytes: Number(size) || undefined };
    break;
  }
  throw new Error(`the server provides no checksum for ${name}`);
}

/** Picks the files of one copy of the weights, in the format that RunLens would open. */
function weightsAmong(id: string, names: string[]): string[] {
  const main = HUB_WEIGHTS_FILES.find((name) => names.includes(name));
  if (!main) {
    const found = [
      [/\.gguf$/, 'GGUF files'],
      [/^adapter_config\.json$/, 'an adapter'],
    ] as const;
    const only = found.find(([sign]) => names.some((name) => sign.test(name)))?.[1];
    const cause = `this repository has no full model weights in safetensors, PyTorch or Paddle format${only ? `, only ${only}` : ''}`;
    throw inputError(
      id,
      cause,
      only ? 'Choose the model that it was derived from' : 'Choose another model, or a local folder',
    );
  }
  if (!main.endsWith(INDEX_SUFFIX)) return [main];
  const [stem, extension] = main.split('.');
  const shard = new RegExp(`^${stem}[\\w.-]*-of-\\d+\\.${extension}$`);
  return [...names.filter((name) => shard.test(name)), main];
}

async function plan(name: string, waiting: Waiting): Promise<DownloadPlan> {
  const { id, revision } = splitRevision(name);
  const offline = offlineVariable();
  if (offline)
    throw inputError(
      name,
      `this model is not in the local cache, and ${offline} is set`,
      'Unset that variable, or choose a local folder',
    );
  const listing = `${hubEndpoint()}/api/models/${id}/revision/${encodeURIComponent(revision)}`;
  const info: unknown = JSON.parse((await ask(hubRequest(listing, waiting))).text);
  if (!isObject(info) || !/^[0-9a-f]{40}$/.test(String(info.sha)) || !Array.isArray(info.siblings))
    throw new Error("the server's response lists no files");
  const commit = String(info.sha);
  const names = info.siblings.filter(isObject).map(({ rfilename }) => String(rfilename));
  const weights = weightsAmong(id, names);
  const files: HubFile[] = [];
  for (const file of [...names.filter((each) => SMALL_FILES.test(each)), ...weights])
    files.push(await describeFile(id, commit, file, waiting));
  const missing = files.filter((file) => !existsSync(blobOf(id, file)));
  return {
    id,
    revision,
    commit,
    files,
    bytes: sumOf(missing, (file) => file.bytes ?? 0),
    bytesKept: sumOf(missing, (file) => bytesArrived(blobOf(id, file))),
  };
}

/** Asks the hub what a download would fetch, so that the user can consent to its size. */
export function planDownload(name: string, waiting: Waiting): Promise<DownloadPlan> {
  return explained(name, waiting.signal, () => plan(name, waiting));
}

export function describeSize({ bytes, bytesKept }: DownloadPlan): string {
  return formatSize(bytes) + (bytesKept > 0 ? `, of which ${formatSize(bytesKept)} is already downloaded` : '');
}

/** The link appears whole or not at all, also to another process that is filling the same snapshot. */
async function linkTo(blob: string, link: string): Promise<void> {
  const partial = `${link}.${randomUUID()}${PARTIAL_SUFFIX}`;
  mkdirSync(dirname(link), { recursive: true });
  try {
    // Windows allows links only in developer mode.
    await symlink(relative(dirname(link), blob), partial).catch(() => copyFile(blob, partial));
    if (!existsSync(link)) renameSync(partial, link);
  } finally {
    rmSync(partial, { force: true });
  }
}

/** Fills the standard hub cache, so that other tools share the copy. Returns the snapshot's folder. */
export async function download(
  { id, revision, commit, files }: DownloadPlan,
  waiting: Waiting,
  onProgress: (bytesDone: number) => void,
): Promise<string> {
  const snapshot = join(repositoryFolder(id), 'snapshots', commit);
  const name = `${id}@${revision}`;
  let done = 0;

  async function obtain(file: HubFile): Promise<void> {
    const [blob, link] = [blobOf(id, file), join(snapshot, file.name)];
    if (existsSync(link)) return;
    const isMissing = !existsSync(blob);
    await downloadFile({
      ...hubRequest(fileUrl(id, commit, file.name), waiting),
      timeoutSeconds: timeoutSeconds('HF_HUB_DOWNLOAD_TIMEOUT'),
      file: blob,
      stem: blob,
      bytes: file.bytes,
      checksum: file.hash,
      onProgress: (bytes) => onProgress(done + bytes),
    });
    if (isMissing) done += file.bytes ?? 0;
    await linkTo(blob, link);
  }

  for (const file of files) await explained(name, waiting.signal, () => obtain(file), file.name);
  if (!commit.startsWith(revision)) writeAtomically(join(repositoryFolder(id), 'refs', revision), commit);
  return snapshot;
}
