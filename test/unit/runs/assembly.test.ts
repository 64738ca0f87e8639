import { appendFileSync, cpSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { distinctNames } from '../../../src/metrics/compare/runNames';
import { assemblyOf, lookAlsoAround } from '../../../src/runs/assembly/lookUp';
import { settingsOfRun } from '../../../src/runs/config/runConfig';
import { findRuns } from '../../../src/runs/discovery/findRuns';
import { RunTracker } from '../../../src/runs/live/runTracker';
import { findDumps } from '../../../src/runs/rollouts/dumps';
import { beforeFileCall } from '../../support/fileCalls';
import { FIXTURES, scratchFolder } from '../../support/helpers';
import { column, readRun, rewards } from '../../support/logs';
import {
  eventFile,
  printedConfig,
  verlFiles,
  verlRows,
  wandbConfig,
  wandbFile,
  writeFiles,
} from '../../support/projects';

const CURVE = { 1: 0.25, 2: 0.5 };
const SCORE = 'critic/score/mean';
const GRPO = 'checkpoints/sums/grpo';
const [FIRST, SECOND] = ['wandb/run-20260822_100000-aaa', 'wandb/run-20260822_110000-bbb'];
const stepIn = (folder, name = 'global_step_2') => ({ [`${folder}/${name}/data.pt`]: '' });

/** `files` may be a function of the project's folder. */
function project(files) {
  const root = join(scratchFolder(), 'project');
  return writeFiles(root, typeof files === 'function' ? files(root) : files);
}

const outerSources = (root, { path, sources }) =>
  sources
    .filter((source) => !source.isInner && source.path !== path)
    .map((source) => relative(root, source.path))
    .sort();

/** Each run's other sources, by its path. A look-up of one folder must agree with the search. */
async function runsIn(root) {
  const runs = [...(await findRuns([root])).assemblies.values()];
  for (const run of runs.filter(({ sources }) => sources[0].kind !== 'log'))
    expect(outerSources(root, assemblyOf(run.path))).toEqual(outerSources(root, run));
  return Object.fromEntries(runs.map((run) => [relative(root, run.path), outerSources(root, run)]));
}

const namesIn = async (root) => distinctNames([...(await findRuns([root])).assemblies.values()]).sort();
const curveOf = async (run, key = SCORE) => column((await readRun(run)).snapshot.table, key);

const verlSources = (name, time = '10-00-00') =>
  [
    `dumps/${name}`,
    `${name}.log`,
    `outputs/2026-08-22/${time}`,
    `sums/${name}.jsonl`,
    `tensorboard_log/sums/${name}`,
    `wandb/run-20260822_${time.replaceAll('-', '')}-id${name}`,
  ].sort();

const trlRows = (byStep) =>
  Object.entries(byStep)
    .map(([step, reward]) => `{'loss': 0.5, 'reward': ${reward}, 'step': ${step}, 'epoch': 0.1}\n`)
    .join('');
const savedIn = (folder) => `wandb: Run data is saved locally in ${folder}\n`;
const online = (folder, config, byStep = CURVE) => ({
  [`${folder}/files/config.yaml`]: wandbConfig(config),
  [`${folder}/files/output.log`]: trlRows(byStep),
});

describe("verl's layout", () => {
  test('is one run for each experiment, with its own curve, name and rollouts', async () => {
    const root = project({
      ...verlFiles('grpo', CURVE),
      ...verlFiles('dapo', { 1: 0.75 }, { time: '11-00-00', folder: 'ckpt/second' }),
      ...stepIn(GRPO),
      ...stepIn('ckpt/second'),
    });
    expect(await runsIn(root)).toEqual({ [GRPO]: verlSources('grpo'), 'ckpt/second': verlSources('dapo', '11-00-00') });
    expect(await namesIn(root)).toEqual(['dapo', 'grpo']);
    expect([await curveOf(join(root, GRPO)), await curveOf(join(root, 'ckpt/second'))]).toEqual([CURVE, { 1: 0.75 }]);
  });

  test('is one run before its first checkpoint too', async () => {
    const root = project(verlFiles('grpo', CURVE));
    const lead = 'tensorboard_log/sums/grpo';
    expect(await runsIn(root)).toEqual({ [lead]: verlSources('grpo').filter((path) => path !== lead) });
    expect(await namesIn(root)).toEqual(['grpo']);
  });

  test('is joined by the names in its paths where no config is left', async () => {
    const kept = Object.entries(verlFiles('grpo', CURVE)).filter(([name]) => /^(tensorboard_log|sums)/.test(name));
    const root = project({ ...Object.fromEntries(kept), ...stepIn(GRPO), ...stepIn('checkpoints/other/grpo') });
    expect(await runsIn(root)).toEqual({
      [GRPO]: ['sums/grpo.jsonl', 'tensorboard_log/sums/grpo'],
      'checkpoints/other/grpo': [],
    });
  });

  test('is found in a log whose dump of the config other output has broken up', async () => {
    const dump = printedConfig({ data: { seed: 1 }, trainer: { default_local_dir: GRPO } });
    const log = dump.replace('\n', "\n(TaskRunner pid=7) WARNING: it's [deprecated\n") + verlRows(CURVE);
    expect(await runsIn(project({ ...stepIn(GRPO), 'a.log': log }))).toEqual({ [GRPO]: ['a.log'] });
  });

  test('keeps apart two experiments that would have resumed in one folder, had it not been emptied', async () => {
    const launch = (folder, experiment_name, byStep) => ({
      [`${folder}/files/config.yaml`]: wandbConfig({
        trainer: { default_local_dir: 'b', experiment_name, resume_mode: 'auto' },
      }),
      [`${folder}/files/output.log`]: verlRows(byStep, ''),
    });
    const runsWith = (byStep) =>
      runsIn(project({ ...stepIn('b'), ...launch(FIRST, 'a', CURVE), ...launch(SECOND, 'b', byStep) }));
    expect([await runsWith(CURVE), await runsWith({ 3: 1 })]).toEqual([
      { b: [SECOND], [FIRST]: [] },
      { b: [FIRST, SECOND] },
    ]);
  });

  test("has each Slurm log of a resumed run, and the latest launch's settings first", async () => {
    const config = (seed) => printedConfig({ seed, trainer: { default_local_dir: GRPO } });
    const root = project({
      ...stepIn(GRPO),
      'slurm/slurm-99.out': config(1) + verlRows({ 1: 1, 2: 2, 3: 9 }),
      'slurm/slurm-100.out': config(2) + `Resuming from ${GRPO}/global_step_2\n` + verlRows({ 3: 3, 4: 4 }),
      'slurm/slurm-100.err': 'a warning\n',
      'slurm/slurm-101.out': `Resuming from ${GRPO}/global_step_4\n` + verlRows({ 5: 5 }),
    });
    expect((await runsIn(root))[GRPO]).toHaveLength(4);
    expect(await curveOf(join(root, GRPO))).toEqual({ 1: 1, 2: 2, 3: 3, 4: 4, 5: 5 });
    expect(settingsOfRun(join(root, GRPO))).toMatchObject(
      ['2', '1'].map((seed) => ({ settings: { seed }, workingFolder: root })),
    );
  });
});

describe('a project with absolute paths in its files', () => {
  const layouts = {
    verl: (root) => ({ ...verlFiles('grpo', CURVE, { folder: join(root, 'out') }), ...stepIn('out') }),
    TRL: (root) => ({
      ...stepIn('out', 'checkpoint-2'),
      [`${FIRST}/run-aaa.wandb`]: wandbFile({ config: { output_dir: join(root, 'out') }, root }),
      'logs/train.log': savedIn(join(root, FIRST)) + trlRows(CURVE),
    }),
  };

  test.each(Object.keys(layouts))('keeps its %s run when it is copied, and when it is moved', async (name) => {
    const root = project(layouts[name]);
    const wanted = await runsIn(root);
    expect(Object.keys(wanted)).toEqual(['out']);
    const [copy, moved] = [join(root, '../copy'), join(scratchFolder(), 'a/moved')];
    cpSync(root, copy, { recursive: true });
    cpSync(root, moved, { recursive: true });
    const within = (folder) => wanted.out.map((path) => join(folder, path));
    expect(await runsIn(join(root, '..'))).toEqual({ 'project/out': within('project'), 'copy/out': within('copy') });
    rmSync(root, { recursive: true });
    expect(await runsIn(moved)).toEqual(wanted);
  });

  test.each(Object.keys(layouts))("gives a clone without checkpoints nothing of the original's: %s", async (name) => {
    const root = project(layouts[name]);
    const clone = join(root, '../clone');
    cpSync(root, clone, { recursive: true, filter: (path) => basename(path) !== 'out' });
    const runs = Object.entries(await runsIn(join(root, '..'))).map(
      (entry) => new Set(entry.flat().map((path) => path.split(/[\\/]/)[0])),
    );
    expect(runs.map((folders) => [...folders]).sort()).toEqual([['clone'], ['project']]);
  });

  test("reads a copy's own rollouts", async () => {
    const root = project((at) => ({
      ...stepIn('out'),
      'a.log': printedConfig({ trainer: { default_local_dir: `${at}/out`, rollout_data_dir: `${at}/dumps` } }),
      'dumps/1.jsonl': '{}',
    }));
    const copy = join(root, '../copy');
    cpSync(root, copy, { recursive: true });
    const [dump] = await findDumps(join(copy, 'out'), new Map([['trainer.rollout_data_dir', `${root}/dumps`]]));
    expect(dump.firstFile).toBe(join(copy, 'dumps/1.jsonl'));
  });

  test('finds checkpoints on another disk, or behind a link', async () => {
    const disk = writeFiles(scratchFolder(), stepIn('a/run'));
    const root = project(verlFiles('grpo', CURVE, { folder: join(disk, 'a/run') }));
    lookAlsoAround([root]);
    onTestFinished(() => lookAlsoAround([]));
    expect(await runsIn(root)).toEqual({ [relative(root, join(disk, 'a/run'))]: verlSources('grpo') });
    symlinkSync(join(disk, 'a'), join(root, 'checkpoints'));
    expect(await runsIn(root)).toEqual({ 'checkpoints/run': verlSources('grpo') });
  });
});

describe("Hugging Face's Trainer", () => {
  const out = stepIn('out', 'checkpoint-2');

  test("has the W&B runs that name its folder, the logs that name those, and their jobs' other streams", async () => {
    const root = project((at) => ({
      ...out,
      ...online(FIRST, { output_dir: './out', run_name: './out' }),
      // A launch that was killed before its .wandb file was flushed.
      [`${SECOND}/run-bbb.wandb`]: '',
      [`${SECOND}/logs/debug.log`]:
        "10:00 INFO [wandb_run.py:_config_callback():1] config_cb None None {'output_dir': 'out'}\n",
      'wandb/run-20260822_120000-bbb/files/output.log': trlRows({ 3: 1 }),
      'slurm-1.err': `\x1b[1;34mwandb\x1b[0m: Run data is saved locally in \x1b[35m${at}/${FIRST}\x1b[0m\r\n`,
      'slurm-1.out': trlRows(CURVE),
      'tb/x/events.out.tfevents.1.a': eventFile('train/reward', CURVE, { output_dir: 'out' }),
      'url.log': 'wandb: 🚀 View run at https://wandb.ai/me/sums/runs/aaa\n',
      'unrelated.log': trlRows({ 1: 7 }),
    }));
    expect(await runsIn(root)).toEqual({
      out: ['slurm-1.err', 'slurm-1.out', 'tb/x', 'url.log', FIRST, SECOND, 'wandb/run-20260822_120000-bbb'],
      'unrelated.log': [],
    });
    expect(await namesIn(root)).toEqual(['out', 'unrelated.log']);
  });

  test('goes by its output folder before the first checkpoint', async () => {
    const root = project({
      ...online(FIRST, { output_dir: 'out' }),
      'out/runs/a/events.out.tfevents.1.a': eventFile('train/reward', CURVE),
    });
    expect(Object.keys(await runsIn(root))).toEqual(['out']);
    expect(await curveOf(join(root, 'out'), 'reward')).toEqual(CURVE);
  });

  test('keeps its W&B run when the folder is renamed', async () => {
    const root = project({ ...out, 'out/args.json': '{"output_dir": "out"}', ...online(FIRST, { output_dir: 'out' }) });
    renameSync(join(root, 'out'), join(root, 'kept'));
    expect(await runsIn(root)).toEqual({ kept: [FIRST] });
  });

  test('gives a folder that two experiments used to the one whose settings it holds', async () => {
    const files = (more) => ({
      ...out,
      ...online(FIRST, { output_dir: 'out', learning_rate: 1e-5 }),
      ...online(SECOND, { output_dir: 'out', learning_rate: 2e-5, ...more }),
    });
    const saved = { 'out/args.json': '{"learning_rate": 1e-05}' };
    expect(await runsIn(project({ ...files({}), ...saved }))).toEqual({ out: [FIRST], [SECOND]: [] });
    expect(await runsIn(project(files({})))).toEqual({ out: [], [FIRST]: [], [SECOND]: [] });
    expect(await runsIn(project(files({ resume_from_checkpoint: 'out/checkpoint-2' })))).toEqual({
      out: [FIRST, SECOND],
    });
  });

  test("gives an offline run's config and command line", () => {
    const file = wandbFile({
      config: { output_dir: 'out', beta: 0.04 },
      args: ['--dataset_name', 'my data', '--use_peft'],
    });
    const root = project({ ...out, [`${FIRST}/run-aaa.wandb`]: file });
    expect(settingsOfRun(join(root, 'out')).map(({ settings }) => settings)).toEqual([
      { output_dir: 'out', beta: 0.04 },
      { dataset_name: 'my data', use_peft: true },
    ]);
  });
});

test.each([
  [
    'OpenRLHF',
    {
      ...stepIn('ckpt/ppo/_actor', 'global_step2'),
      ...stepIn('ckpt/ppo', 'global_step2_hf'),
      'tb/ppo-a/events.out.tfevents.1.a': eventFile('train/reward', CURVE),
      'a.log': `namespace(ckpt=namespace(path='./ckpt/ppo', output_dir='./final'), logger=namespace(tensorboard_dir='tb', wandb=namespace(run_name='ppo-a')), train=namespace(seed=1))\n`,
    },
    { 'ckpt/ppo': ['a.log', 'ckpt/ppo/_actor', 'tb/ppo-a'] },
    'ppo-a',
  ],
  [
    'OpenRLHF before its flags had sections',
    {
      ...stepIn('ckpt/ppo/_actor', 'global_step2'),
      'a.log': "Namespace(pretrain='a/b', ckpt_path='./ckpt/ppo', seed=1)\n",
    },
    { 'ckpt/ppo/_actor': ['a.log'] },
    'ppo',
  ],
  [
    "OpenRLHF's W&B run",
    {
      ...stepIn('ckpt/ppo/_actor', 'global_step2'),
      ...online(FIRST, { ckpt: "namespace(path='./ckpt/ppo', load_enable=False)" }),
    },
    { 'ckpt/ppo/_actor': [FIRST] },
    'ppo',
  ],
  [
    'SkyRL',
    {
      ...stepIn('ckpts/a'),
      ...stepIn('exports/a'),
      'a.log':
        stringify({
          data: { train_data: ['x'] },
          trainer: { ckpt_path: 'ckpts/a', export_path: 'exports/a', run_name: 'sky' },
        })
          .replace(/^/, '2026-08-22 10:00:00.000 | INFO     | skyrl.train.main_base:_setup_trainer:258 - ')
          .replace(/^/gm, '(skyrl_entrypoint pid=7) ') + '\nwandb: Syncing run sky\n',
    },
    { 'ckpts/a': ['a.log', 'exports/a'] },
    'sky',
  ],
  [
    'NeMo-RL',
    {
      'results/grpo/step_2/config.yaml': stringify({
        checkpointing: { checkpoint_dir: 'results/grpo' },
        logger: { log_dir: 'logs/exp_002' },
      }),
      'a.log':
        printedConfig({ checkpointing: { checkpoint_dir: 'results/grpo' }, logger: { log_dir: 'logs' } }) +
        '📊 Using log directory: logs/exp_001\n',
      ...Object.fromEntries(
        [1, 2, 3].map((n) => [`logs/exp_00${n}/tensorboard/events.out.tfevents.1.a`, eventFile('train/reward', CURVE)]),
      ),
    },
    {
      'results/grpo': ['a.log', 'logs/exp_001/tensorboard', 'logs/exp_002/tensorboard'],
      'logs/exp_003/tensorboard': [],
    },
    'grpo',
  ],
  [
    'prime-rl',
    {
      'outputs/a/logs/attempt_1/trainer.log': '',
      ...stepIn('outputs/a/checkpoints', 'step_2'),
      ...stepIn('outputs/a/rollouts', 'step_2'),
    },
    { 'outputs/a/checkpoints': ['outputs/a', 'outputs/a/rollouts'] },
    'a',
  ],
  [
    'slime',
    {
      'saved/iter_0000002/common.pt': '',
      'tensorboard_log/p/e/events.out.tfevents.1.a': eventFile('rollout/raw_reward', CURVE),
      'a.log': '+ python3 train.py --hf-checkpoint base --save saved --tb-project-name p --tb-experiment-name e\n',
    },
    { saved: ['a.log', 'tensorboard_log/p/e'] },
    'e',
  ],
  [
    'ms-swift',
    {
      ...stepIn('output/v0-20260822-100000', 'checkpoint-2'),
      ...stepIn('output/v1-20260822-110000', 'checkpoint-2'),
      'a.log': `+ swift rlhf --model a/b --output_dir output\n${trlRows(CURVE)}[INFO:swift] Saving model checkpoint to output/v1-20260822-110000/checkpoint-2\n`,
    },
    { 'output/v0-20260822-100000': [], 'output/v1-20260822-110000': ['a.log'] },
    'v1-20260822-110000',
  ],
  [
    'DPPO, in a log whose lines end in CR,',
    {
      'hopper/checkpoint/state_0.pt': '',
      'a.log': '1: step 80000 | loss 0.5 | reward 2.0 | t: 9.0\rSaved model to hopper/checkpoint/state_0.pt\r',
    },
    { hopper: ['a.log'] },
    'hopper',
  ],
  [
    'LLaMA-Factory',
    {
      ...stepIn('saves/dpo', 'checkpoint-2'),
      'a.log': `${trlRows(CURVE)}[INFO|trainer.py:3993] 2026-08-22 10:00:00,1 >> Saving model checkpoint to saves/dpo/checkpoint-2\n`,
    },
    { 'saves/dpo': ['a.log'] },
    'dpo',
  ],
])('the files of %s are joined', async (_, files, wanted, name) => {
  const root = project(files);
  expect(await runsIn(root)).toEqual(wanted);
  expect(await namesIn(root)).toContain(name);
});

describe('nearness is no evidence', () => {
  test.each(['model,accuracy\nbase,0.4\n', 'step,accuracy\n1,0.4\n'])('a table %j fuses no W&B runs', async (table) => {
    const root = project({ 'metrics.csv': table, ...online(FIRST, { run_name: 'a' }), ...online(SECOND, {}) });
    const tables = table.startsWith('step') ? { 'metrics.csv': [] } : {};
    expect(await runsIn(root)).toEqual({ [FIRST]: [], [SECOND]: [], ...tables });
    expect(await namesIn(root)).toEqual(expect.arrayContaining(['a', 'project 2026-08-22 11:00:00']));
    expect((await readRun(root)).snapshot.problem).toMatch(/this folder contains the logs of 2 different runs/);
  });

  test('a log that wrote the W&B runs of two experiments is of neither', async () => {
    const launches = { ...online(FIRST, { output_dir: 'a' }), ...online(SECOND, { output_dir: 'b' }) };
    const log = "Namespace(output_dir='a', seed=1)\n" + savedIn(FIRST) + trlRows(CURVE) + savedIn(SECOND);
    const root = project({ ...stepIn('a'), ...stepIn('b'), ...launches, 'sweep.log': log });
    expect(await runsIn(root)).toEqual({ a: [FIRST], b: [SECOND], 'sweep.log': [] });
  });

  const checkpoint = `${GRPO}/global_step_2`;
  test.each([
    [
      'mentions a checkpoint',
      `Evaluating ${checkpoint}\nLoading model from ${checkpoint}\nstep=2 accuracy=0.5 f1=0.5\n`,
    ],
    [
      'merges one',
      `Namespace(local_dir='${checkpoint}/actor', output_dir='${GRPO}', seed=1)\nSaved model to ${checkpoint}/merged\n`,
    ],
    [
      'evaluates into the folder',
      `Namespace(model='${checkpoint}', output_dir='${GRPO}', seed=1)\nstep=2 reward=0.5 loss=1\n`,
    ],
    ['only validates', `+ python3 -m verl.trainer.main_ppo trainer.default_local_dir=${GRPO} trainer.val_only=True\n`],
    [
      'starts from one',
      printedConfig({ trainer: { default_local_dir: 'next' } }) + `Resuming from ${checkpoint}\n` + verlRows({ 3: 1 }),
    ],
    [
      'trains two runs',
      [GRPO, 'next']
        .map((folder) => printedConfig({ trainer: { default_local_dir: folder } }) + verlRows(CURVE))
        .join(''),
    ],
    ["quotes a model's command", verlRows(CURVE) + `python train.py --output_dir ${GRPO} --learning_rate 1\n`],
  ])('a log that %s stays out', async (_, log) => {
    expect(await runsIn(project({ ...stepIn(GRPO), 'other.log': log }))).toEqual({ [GRPO]: [], 'other.log': [] });
  });

  test('two logs that name a folder which is not there stay two, and are named apart', async () => {
    const log = (reward) => "Namespace(output_dir='out', seed=1)\n" + trlRows({ 1: reward });
    const root = project({ 'slurm-1.out': log(1), 'slurm-2.out': log(2), 'a/train.log': trlRows(CURVE) });
    expect(await namesIn(root)).toEqual(['a', 'project (slurm-1.out)', 'project (slurm-2.out)']);
  });

  test('a TensorBoard folder that two runs write to is of neither', async () => {
    const log = (folder) =>
      printedConfig({ trainer: { default_local_dir: folder } }) + 'Saving tensorboard log to tb.\n';
    const events = { 'tb/events.out.tfevents.1.a': eventFile(SCORE, CURVE) };
    const root = project({ ...stepIn('a'), ...stepIn('b'), 'a.log': log('a'), 'b.log': log('b'), ...events });
    expect(await runsIn(root)).toEqual({ a: ['a.log'], b: ['b.log'], tb: [] });
  });
});

describe('the work of a search', () => {
  function workspace(count) {
    const names = Array.from({ length: count }, (_, index) => `run${index}`);
    const filesOf = (name, index) => ({
      ...verlFiles(name, CURVE, { time: `10-00-${10 + index}` }),
      ...stepIn(`checkpoints/sums/${name}`),
    });
    return project(Object.assign({}, ...names.map(filesOf)));
  }

  function recordCalls(...names) {
    const paths = [];
    for (const name of names) beforeFileCall(name, (path) => paths.push(path));
    return paths;
  }

  test('grows in proportion to the runs', async () => {
    const roots = [10, 40].map(workspace);
    const calls = recordCalls('statSync', 'readdirSync', 'openSync');
    const counts = [];
    for (const root of roots) {
      const events = [];
      const tracker = new RunTracker((event) => events.push(event));
      tracker.setInterest({ roots: [root], watched: [], patterns: [], stalledAfterMs: 0 });
      await tracker.tick();
      counts.push([events.at(-1).runs.filter(({ lastStep }) => lastStep === 2).length, calls.splice(0).length]);
    }
    expect(counts.map(([runs]) => runs)).toEqual([10, 40]);
    expect(counts[1][1]).toBeLessThan(4.2 * counts[0][1]);
  });

  test('leaves unchanged files unread', async () => {
    const root = workspace(2);
    await findRuns([root]);
    appendFileSync(join(root, 'run1.log'), verlRows({ 3: 1 }));
    const opened = recordCalls('openSync', 'readFileSync');
    await findRuns([root]);
    expect(new Set(opened)).toEqual(new Set([join(root, 'run1.log')]));
  });

  test('enters only the usual places for logs in a home directory, and nothing above it', async () => {
    const home = project({
      ...verlFiles('grpo', CURVE),
      ...stepIn(GRPO),
      'photos/a/b.log': rewards({ 1: 1 }),
      '../logs/a.log': '',
    });
    for (const name of ['HOME', 'USERPROFILE']) vi.stubEnv(name, home);
    onTestFinished(() => void vi.unstubAllEnvs());
    const listed = recordCalls('readdirSync');
    expect(outerSources(home, assemblyOf(join(home, GRPO)))).toEqual(verlSources('grpo'));
    expect(listed.filter((path) => !path.startsWith(home) || path.includes('photos'))).toEqual([]);
  });
});

test('a log that is named as the resume of another joins it, and its neighbours do not', async () => {
  const root = project({
    'train.log': verlRows(CURVE),
    'train-resume.log': verlRows({ 2: 0.75, 3: 1 }),
    'train2.log': verlRows({ 1: 0.125 }),
  });
  expect(await runsIn(root)).toEqual({ 'train.log': ['train-resume.log'], 'train2.log': [] });
});

test("columns keep the trainer's order where MLflow has a file for each of them", async () => {
  const { table } = (await readRun(join(FIXTURES, 'logs/structured/hf-run'))).snapshot;
  expect(table.columns.slice(0, 2).map(({ key }) => key)).toEqual(['loss', 'train_loss']);
});
