import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { savedSetupsOf } from '../../../src/jobs/savedSetups';
import { SETUPS_FOLDER } from '../../../src/store/files';
import { copyPolicy } from '../../support/diffusion';
import { copySample, ROOT, runCli, scratchFolder, write } from '../../support/helpers';
import { pathWith } from '../../support/standInGpus';

const [RUN, OTHER_RUN] = ['grpo-beta-0', 'grpo-beta-0.2'];
const CHECKPOINT = `${RUN}/checkpoint-40`;
const [SUMS, WEATHER] = ['sets/on-task-addition.jsonl', 'sets/off-task-weather.jsonl'];
const QUICK = `setups:\n  quick:\n    on-task: ${SUMS}\n    off-task: ${WEATHER}\n    max-rows: 3\n    temperature: 0.7\n`;
const QUICK_FLAGS = ['--on-task', SUMS, '--off-task', WEATHER, '--max-rows', '3', '--temperature', '0.7'];
const AS_JSON = ['--device', 'cpu', '--format', 'json'];

function project(yaml?: string, folder = copySample()) {
  const file = join(folder, 'runlens.yaml');
  if (yaml !== undefined) write(file, yaml);
  const cli = (...args) => runCli(args, { cwd: folder });
  const kl = async (...args) => {
    const { status, stdout, stderr } = await cli('kl', ...args, ...AS_JSON);
    expect(status, stderr).toBe(0);
    const { checkpoints } = JSON.parse(stdout);
    return { ...checkpoints[0], checkpoints, stderr };
  };
  return { folder, file, cli, kl, yaml: () => readFileSync(file, 'utf8') };
}

const refusal = (message) => ({ status: 2, stdout: '', stderr: expect.stringContaining(message) });

describe('--save-setup', () => {
  test('makes a file in the working folder, whose setup has the key that the flags gave, also after a move', async () => {
    const { folder, kl, yaml } = project();
    const flags = [...QUICK_FLAGS, '--ref', 'base', '--text', 'reference', '--max-new-tokens', '4', '--stop', '\n'];
    const saved = await kl(CHECKPOINT, ...flags, '--save-setup', '2024');
    expect(yaml()).toBe(`setups:
  "2024":
    ref: ./base
    on-task: ${SUMS}
    off-task: ${WEATHER}
    temperature: 0.7
    max-rows: 3
    text: reference
    max-new-tokens: 4
    stop:
      - "\\n"
`);
    expect((await kl(CHECKPOINT, '--setup', '2024')).setup).toBe(saved.setup);
    renameSync(folder, `${folder}2`);
    const moved = await project(undefined, scratchFolder()).kl(join(`${folder}2`, CHECKPOINT), '--setup', '2024');
    expect(moved.sets.map(({ samples }) => samples)).toEqual(saved.sets.map(({ samples }) => samples));
  });

  test("adds to the nearest file, with paths from there, and leaves out the run's own reference", async () => {
    const { folder, yaml } = project(`# Ours.\n${QUICK}`);
    const inRun = project(undefined, join(folder, RUN));
    await inRun.kl('checkpoint-40', '--setup', 'quick', '--off-task', `../${SUMS}`, '--save-setup', 'sums');
    const added = `  sums:\n    on-task: ${SUMS}\n    off-task: ${SUMS}\n    temperature: 0.7\n    max-rows: 3\n`;
    expect([yaml(), existsSync(inRun.file)]).toEqual([`# Ours.\n${QUICK}${added}`, false]);
  });

  test.each([
    ['a missing set', ['--on-task', 'absent.jsonl']],
    ['a missing column', ['--on-task', SUMS, '--prompt-column', 'absent']],
    ['a preview of a missing set', ['--on-task', 'absent.jsonl', '--preview']],
    ['a folder with no model', ['--ref', 'sets']],
  ])('writes nothing for %s', async (_, flags) => {
    const { cli, file } = project();
    expect((await cli('kl', CHECKPOINT, ...flags, '--save-setup', 'a', ...AS_JSON)).status).toBe(2);
    expect(existsSync(file)).toBe(false);
  });

  test('refuses a broken file before it scores', async () => {
    const { cli, folder, yaml } = project('setups: [');
    expect(await cli('kl', CHECKPOINT, '--save-setup', 'a')).toMatchObject(refusal('this file is not valid YAML'));
    expect([yaml(), existsSync(join(folder, RUN, '.runlens'))]).toEqual(['setups: [', false]);
  });
});

describe('--setup', () => {
  test('scores several runs as its flags do, and warns only of the settings that it leaves out', async () => {
    const { folder, kl } = project(QUICK);
    write(join(folder, RUN, 'config.yaml'), 'temperature: 0.6\nmax_completion_length: 7\nsystem_prompt: Add.\n');
    const { checkpoints, stderr } = await kl(CHECKPOINT, `${OTHER_RUN}/checkpoint-40`, '--setup', 'quick');
    const { setup } = await kl(CHECKPOINT, ...QUICK_FLAGS);
    expect(checkpoints.map((each) => each.setup)).toEqual([setup, setup]);
    expect(stderr).toMatch(/trained with different settings: system "Add." \([^,]*\)\. To use them/);
  });

  test('gives way to typed flags, also where they are the default', async () => {
    const { kl } = project(QUICK);
    const changed = await kl(CHECKPOINT, '--setup', 'quick', '--temperature', '1', '--on-task', WEATHER);
    expect(changed.stderr).toContain('modified by the other flags, so this is a different setup');
    expect(changed.setup).toBe(
      (await kl(CHECKPOINT, '--on-task', WEATHER, '--off-task', WEATHER, '--max-rows', '3')).setup,
    );
  });

  test("is also looked for above the working folder, and previews the setup's sets", async () => {
    const { cli } = project(QUICK);
    const { stdout } = await cli('kl', join(copySample(), CHECKPOINT), '--setup', 'quick', '--preview');
    expect(stdout).toMatch(/on-task-addition.*off-task-weather/s);
  });

  test('refuses an unknown name, even before a watch has a checkpoint, and a name that means two setups', async () => {
    const { cli, folder } = project(QUICK);
    write(join(folder, 'empty/.keep'), '');
    expect(await cli('kl', 'empty', '--watch', '--setup', 'quik')).toMatchObject(refusal('Choose one of "quick"'));
    write(join(folder, OTHER_RUN, 'runlens.yaml'), 'setups: {quick: {seed: 1}}');
    expect(await cli('kl', RUN, OTHER_RUN, '--setup', 'quick')).toMatchObject(
      refusal('this name refers to different setups in'),
    );
  });

  test('is what a watch scores, and a watch saves its own', async () => {
    const { folder, kl, yaml } = project(QUICK);
    const args = ['kl', RUN, '--watch', '--setup', 'quick', '--save-setup', 'copy', ...AS_JSON];
    const child = spawn(process.execPath, [join(ROOT, 'dist/cli.js'), ...args], { cwd: folder });
    let stdout = '';
    child.stdout.on('data', (piece) => (stdout += piece));
    child.stderr.resume();
    try {
      await expect.poll(() => stdout, { timeout: 120_000 }).toContain('\n');
    } finally {
      child.kill('SIGINT');
    }
    await once(child, 'close');
    expect(yaml()).toContain('  copy:\n');
    expect(JSON.parse(stdout.split('\n')[0]).checkpoints[0].setup).toBe((await kl(CHECKPOINT, ...QUICK_FLAGS)).setup);
  });

  test('gives Slurm the job that its flags give', async () => {
    const { folder } = project();
    const env = { PATH: pathWith({ scontrol: `printf 'ClusterName = test\\nMaxArraySize = 9\\n'`, sinfo: '' }) };
    const script = (...flags) => runCli(['kl', RUN, '--slurm', '--dry-run', ...flags], { cwd: folder, env });
    const { stdout } = await script(...QUICK_FLAGS, '--save-setup', 'a');
    expect(stdout).toContain('#SBATCH');
    expect(await script('--setup', 'a')).toMatchObject({ status: 0, stdout });
  });

  test('gives its reference to the weights map, also once the checkpoint is deleted', async () => {
    const { cli, folder } = project(`setups: {own: {}, later: {ref: ${RUN}/checkpoint-80}}`);
    const referenceOf = async (...flags) =>
      JSON.parse((await cli('weights', CHECKPOINT, '--format', 'json', ...flags)).stdout).reference.name;
    const both = async () => [await referenceOf('--setup', 'later'), await referenceOf('--setup', 'own')];
    expect(await both()).toEqual(['checkpoint-80', 'base']);
    expect(await referenceOf('--setup', 'later', '--ref', 'base')).toBe('base');
    rmSync(join(folder, CHECKPOINT), { recursive: true });
    expect(await both()).toEqual(['checkpoint-80', 'base']);
  });
});

describe("a run's saved setups", () => {
  const nameOf = (folder, run, { setup }) => savedSetupsOf(join(folder, run), 'kl').find(({ id }) => id === setup).name;

  test('take the name only where the job is the setup as written, or is saved under it', async () => {
    const { folder, kl } = project(QUICK);
    const changed = await kl(CHECKPOINT, '--setup', 'quick', '--seed', '1');
    expect(nameOf(folder, RUN, changed)).not.toBe('quick');
    const same = await kl(CHECKPOINT, '--setup', 'quick', '--temperature', '0.7', '--seed', '0', '--on-task', SUMS);
    await kl(CHECKPOINT, '--setup', 'quick', '--seed', '1', '--save-setup', 'reseeded');
    expect([same, changed].map((result) => nameOf(folder, RUN, result))).toEqual(['quick', 'reseeded']);
  });

  test('are asked for by name, key or number, for other runs too, with no warning about settings', async () => {
    const { folder, file, kl, cli } = project();
    write(join(folder, RUN, 'config.yaml'), 'system_prompt: Add.\n');
    const sampling = ['--text', 'checkpoint', '--max-new-tokens', '4', '--stop', '='];
    const first = await kl(CHECKPOINT, ...QUICK_FLAGS, ...sampling, '--save-setup', 'mine');
    rmSync(file);
    for (const typed of ['mine', first.setup, '1']) {
      const again = await kl(`${RUN}/checkpoint-80`, '--setup', typed);
      expect([again.setup, again.stderr.includes('different settings')]).toEqual([first.setup, false]);
    }
    await kl(CHECKPOINT, `${OTHER_RUN}/checkpoint-40`, '--setup', 'mine');
    expect(nameOf(folder, OTHER_RUN, first)).toBe('mine');
    expect(await cli('kl', RUN, '--setup', 'yours')).toMatchObject(refusal('Choose one of "mine"'));
    await kl(CHECKPOINT, '--setup', 'mine', '--save-setup', 'written');
    expect((await kl(CHECKPOINT, '--setup', 'written')).setup).toBe(first.setup);
  });

  test('are refused once a set has changed, and keep their name', async () => {
    const { folder, file, kl, cli } = project();
    const first = await kl(CHECKPOINT, ...QUICK_FLAGS, '--save-setup', 'mine');
    rmSync(file);
    write(join(folder, SUMS), readFileSync(join(folder, WEATHER)));
    expect(await cli('kl', CHECKPOINT, '--setup', 'mine', ...AS_JSON)).toMatchObject(refusal('has changed'));
    expect(nameOf(folder, RUN, first)).toBe('mine');
  });

  test('that have no request on record are refused for scoring, and still give the weights map its reference', async () => {
    const { folder, kl, cli } = project();
    await kl(CHECKPOINT, ...QUICK_FLAGS, '--ref', `${RUN}/checkpoint-80`);
    rmSync(join(folder, RUN, '.runlens', SETUPS_FOLDER), { recursive: true });
    expect(await cli('kl', RUN, '--setup', '1')).toMatchObject(refusal('Pass those flags again'));
    expect((await cli('weights', CHECKPOINT, '--setup', '1')).stdout).toMatch(/^checkpoint-40 vs checkpoint-80/);
  });
});

test("a diffusion policy's setup is saved and used, and a language model's is refused for it", async () => {
  const { cli, kl, yaml, file } = project('setups:\n  hot:\n    temperature: 2\n', copyPolicy('mlp-plain')());
  const saved = await kl('.', '--on-task', 'chains.npz', '--max-rows', '2', '--seed', '5', '--save-setup', 'two');
  expect(yaml()).toContain('  two:\n    on-task: chains.npz\n    max-rows: 2\n    seed: 5\n');
  expect((await kl('.', '--setup', 'two')).setup).toBe(saved.setup);
  expect(await cli('kl', '.', '--setup', 'hot')).toMatchObject(refusal('"temperature" does not apply to a diffusion'));
  rmSync(file);
  expect((await kl('.', '--setup', 'two')).setup).toBe(saved.setup);
});

test('JSON that is printed in pieces ends quietly on a closed pipe, and in one line on a full disk', async () => {
  const { folder } = project();
  const inShell = (line) =>
    spawnSync(
      'bash',
      ['-c', line, '', process.execPath, join(ROOT, 'dist/cli.js'), 'kl', RUN, ...AS_JSON, ...QUICK_FLAGS.slice(0, 4)],
      {
        cwd: folder,
        encoding: 'utf8',
      },
    );
  expect(Number(inShell('"$@" | wc -c').stdout)).toBeGreaterThan(2 ** 18);
  const closed = inShell('"$@" | head -1; echo ${PIPESTATUS[0]}');
  expect([closed.stdout, /error|warning/.test(closed.stderr)]).toEqual(['{\n0\n', false]);
  const full = inShell('"$@" > /dev/full');
  expect([full.status, full.stderr.match(/^error.*/gm)]).toEqual([1, [expect.stringContaining('ENOSPC')]]);
});
