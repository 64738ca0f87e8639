import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { openCheckpoint, sameWeights } from '../../../src/checkpoints/checkpoint';
import { findInHubCache } from '../../../src/checkpoints/hub/cache';
import { checkpointsOfRun } from '../../../src/checkpoints/runFolder';
import { beforeFileCall } from '../../support/fileCalls';
import { copyModels, editJson, scratchFolder, write } from '../../support/helpers';
import { copyLayout, LAYOUTS } from '../../support/layouts';

const SECRET = 'hf_0123456789abcdefghijklmnopqrstuvwx';

/** A sharded model, with a secret and a valid shard beside its folder. */
function shardedModel() {
  const at = copyModels('llama3-rope');
  const folder = at('llama3-rope/base');
  const shard = join(
    folder,
    readdirSync(folder).find((name) => name.endsWith('.safetensors')),
  );
  cpSync(shard, at('private/other.safetensors'));
  write(at('private/token'), SECRET);
  return { at, folder, shard, index: join(folder, 'model.safetensors.index.json') };
}

function recordOpened() {
  const opened = [];
  for (const name of ['openSync', 'readFileSync']) beforeFileCall(name, (file) => opened.push(String(file)));
  return opened;
}

function link(file, target) {
  rmSync(file, { force: true });
  mkdirSync(dirname(file), { recursive: true });
  symlinkSync(target, file);
}

describe('a shard index', () => {
  test.each([
    ['../../private/other.safetensors', /not a file in this folder/],
    ['..\\..\\private\\other.safetensors', /not a file in this folder/],
    ['ABSOLUTE', /not a file in this folder/],
    ['linked/other.safetensors', /not a file in this folder/],
    ['a\0.safetensors', /not a file in this folder/],
    [{ toString: 0 }, /not a file in this folder/],
    ['..', /not the name of a weights file/],
    ['.env', /not the name of a weights file/],
  ])('that names %j is refused before any shard is opened', (name, message) => {
    const { at, folder, index } = shardedModel();
    link(join(folder, 'linked'), at('private'));
    const shard = name === 'ABSOLUTE' ? at('private/other.safetensors') : name;
    editJson(index, ({ weight_map: map }) => ({ weight_map: { ...map, last: shard } }));
    const opened = recordOpened();
    expect(() => openCheckpoint(folder)).toThrow(message);
    expect([...new Set(opened)]).toEqual([index]);
  });

  test("is not followed through a link to the user's other files", () => {
    const { at, folder, shard } = shardedModel();
    link(shard, at('private/token'));
    const lengths = [];
    beforeFileCall('readSync', (_descriptor, _into, _offset, length) => lengths.push(length));
    expect(() => openCheckpoint(folder)).toThrow(/link to .*token, which is outside the model/);
    expect(lengths.at(-1)).toBe(8);
  });

  test.each([
    ['the hub cache', `models--a--b/blobs/${'ab'.repeat(32)}`],
    ["DVC's cache", `.dvc/cache/files/md5/ab/${'cd'.repeat(15)}`],
    ['another disk', 'big-disk/part.safetensors'],
  ])('is followed through a link into %s', (_, target) => {
    const { at, folder, shard } = shardedModel();
    cpSync(folder, at('copy'), { recursive: true });
    mkdirSync(dirname(at(target)), { recursive: true });
    renameSync(shard, at(target));
    link(shard, relative(folder, at(target)));
    expect(sameWeights(openCheckpoint(folder), openCheckpoint(at('copy')))).toBe(true);
  });
});

test('a config that is a link to a secret is not quoted', () => {
  const { at, folder } = shardedModel();
  link(join(folder, 'config.json'), at('private/token'));
  expect(() => openCheckpoint(folder)).toThrow(/not valid JSON \(Unexpected token 'h'\)/);
});

test.skipIf(process.platform === 'win32').each(['config.json', 'model.safetensors'])(
  'a pipe as %s is not waited for',
  (name) => {
    const folder = copyModels('qwen2')('qwen2/base');
    rmSync(join(folder, name));
    execFileSync('mkfifo', [join(folder, name)]);
    expect(() => openCheckpoint(folder)).toThrow(/a pipe or a device|only 0 bytes/);
  },
);

describe("an adapter's base", () => {
  test.each(['private', 'private/token', 'private/../private', 'a\0b'])(
    'of %j is refused with nothing there opened',
    (name) => {
      const { root, folder } = copyLayout('adapters/patterns');
      for (const file of ['token', 'config.json']) write(join(root, 'private', file), SECRET);
      const config = editJson(join(folder, 'adapter_config.json'), { base_model_name_or_path: `${root}/${name}` });
      const opened = recordOpened();
      expect(() => openCheckpoint(folder)).toThrow(/is not on this machine/);
      expect([...new Set(opened)]).toEqual([config]);
    },
  );

  test('may be a model anywhere', () => {
    const { folder, reference } = copyLayout('adapters/patterns');
    const elsewhere = join(scratchFolder(), 'base');
    renameSync(reference, elsewhere);
    editJson(join(folder, 'adapter_config.json'), { base_model_name_or_path: elsewhere });
    expect(sameWeights(openCheckpoint(folder), openCheckpoint(join(LAYOUTS, 'adapters/patterns')))).toBe(true);
  });
});

test("the hub cache's branch file cannot lead out of its snapshots", () => {
  const at = copyModels('qwen2');
  vi.stubEnv('HF_HUB_CACHE', at('hub'));
  cpSync(at('qwen2/base'), at('hub/models--a--b/snapshots/c0ffee'), { recursive: true });
  const found = ['c0ffee', '../../../qwen2/base'].map((commit) => {
    write(at('hub/models--a--b/refs/main'), commit);
    return findInHubCache('a/b');
  });
  expect(found).toEqual([at('hub/models--a--b/snapshots/c0ffee'), undefined]);
});

test("DeepSpeed's folder in a checkpoint is no checkpoint, even with another number, and a run may be named like a step", () => {
  const run = join(scratchFolder(), 'step3_rlhf');
  mkdirSync(join(run, 'checkpoint-100/global_step99'), { recursive: true });
  expect([run, join(run, 'checkpoint-100')].map(checkpointsOfRun)).toEqual([[join(run, 'checkpoint-100')], undefined]);
});
