import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { checkFields } from '../../../src/jobs/draft/checkFields';
import { DraftChecker } from '../../../src/jobs/draft/checker';
import { optionFields, optionTexts, readTexts } from '../../../src/jobs/draft/fields';
import { fillIn } from '../../../src/jobs/draft/fillIn';
import { keyOf, optionsFromSettings, optionsOf } from '../../../src/jobs/options';
import { runJob } from '../../../src/jobs/runJob';
import { savedSetupsOf } from '../../../src/jobs/savedSetups';
import type { Draft, Verdict } from '../../../src/protocol/start';
import { performJob } from '../../../src/scorer/performJob';
import { rememberChoices } from '../../../src/store/choices';
import { changeSetup } from '../../../src/store/setupRecords';
import {
  copyModels,
  copySample,
  CPU,
  editJson,
  FIXTURES,
  jobOf,
  ROOT,
  score,
  write,
  writeSet,
} from '../../support/helpers';
import { listingOf, pathWithCards, standInScorer } from '../../support/standInGpus';

const SCORER = join(ROOT, 'dist/scorer.js');

/** A copy of the sample, with the screen's steps for its run without a KL penalty. */
function project() {
  const sample = copySample();
  const at = (...names) => join(sample, ...names);
  const run = at('grpo-beta-0');
  const open = (subject = {}, settings = {}) =>
    fillIn({
      purpose: 'score',
      run,
      clicked: [],
      settings: optionsFromSettings('kl', (key) => settings[key]),
      workspaceFolders: [sample],
      searchedFolders: [sample],
      ...subject,
    });
  const configure = (change) => write(join(run, 'config.yaml'), change(readFileSync(join(run, 'config.yaml'), 'utf8')));
  return { at, run, open, configure };
}

const edited = ({ form: { draft } }, change: Partial<Draft> = {}) => ({
  ...draft,
  ...change,
  options: { ...draft.options, ...change.options },
});
const check = (filled, change = {}) =>
  checkFields(edited(filled, change), filled, new Map(), new AbortController().signal);
const presetOf = ({ form }, id = form.draft.preset) => form.presets.find((preset) => preset.id === id);

/** Runs the whole check of one draft, until its cost matches `until` or it is refused. */
async function examined(filled, change = {}, { script = SCORER, isBusy = false, until = /./ } = {}) {
  let tell;
  const told = new Promise<Verdict>((resolve) => (tell = resolve));
  const checker = new DraftChecker(filled, script, (_, verdict) => {
    if (verdict.state === 'refused' || until.test(verdict.cost ?? '')) tell(verdict);
  });
  checker.check(1, edited(filled, change), isBusy);
  const verdict = await told;
  const request = await checker.accept(1);
  await checker.stop();
  return { verdict, request };
}

test("the trainer's dumps replace the on-task set, and a server serves one checkpoint", async () => {
  const { run, open } = project();
  const change = { options: { text: 'rollouts' } };
  expect((await check(await open(), change)).verdict.problems.text).toContain('its run has no rollouts on disk');
  write(join(run, 'rollouts/41.jsonl'), '{"input": "One", "output": " day", "score": 1, "step": 41}\n');
  const filled = await open();
  const { verdict, request } = await examined(filled, { options: { ...change.options, device: 'cpu' } });
  expect([verdict.state, request.text.source]).toEqual(['passed', 'rollouts']);
  expect(verdict.sets[0].facts).toEqual([expect.stringContaining('not scored')]);
  expect(verdict.cost).toContain('scores 1 checkpoint');
  expect(verdict.warnings.filter((warning) => warning.startsWith('Left out'))).toHaveLength(3);

  const served = await check(filled, { options: { text: 'checkpoint', 'sampler-url': 'http://localhost:8000' } });
  expect(served.verdict.problems['sampler-url']).toMatch(/^A server runs one model/);
});

describe('the fields', () => {
  test('every option of a KL job has one', () => {
    expect(
      optionFields()
        .map(({ name }) => name)
        .sort(),
    ).toEqual(optionsOf('kl').map(keyOf).sort());
  });

  test('their texts give back the options that they were made of', () => {
    const options = {
      kind: 'kl',
      memoryBytes: 3 * 2 ** 29,
      device: 'cuda',
      gpus: ['0', '2'],
      scorers: 3,
      rescore: true,
      temperature: 0.7,
      maxLength: 99,
      precision: 'tf32',
      text: {
        source: 'checkpoint',
        maxRows: 0,
        seed: 4,
        chat: 'never',
        systemPrompt: ' Think.\n\nThen answer. ',
        templateVariables: { enable_thinking: false },
      },
      sampling: { responses: 2, temperature: 0, topP: 0.9, maxNewTokens: 5, stop: ['\n\n', 'a,b'] },
    };
    expect(readTexts(optionTexts(options))).toEqual({ options, problems: {} });
    expect(readTexts({ stop: '[END]' }).options.sampling.stop).toEqual(['[END]']);
  });

  test.each([
    ['temperature', '0,7'],
    ['temperature', '0'],
    ['max-length', '1.5'],
    ['memory', 'plenty'],
    ['template-variables', '{enable_thinking: false}'],
    ['stop', '["a", 1]'],
  ])('%s refuses %s', (name, text) => {
    expect(readTexts({ [name]: text }).problems).toEqual({ [name]: expect.stringMatching(/^Enter a/) });
  });
});

describe('filling in', () => {
  test('a run gives its whole checkpoints, its reference and its settings, each with its origin', async () => {
    const { at, run, open, configure } = project();
    configure((text) => `${text.replace('temperature: 1.0', 'temperature: 0.7')}dataset_name: ../data.jsonl\n`);
    cpSync(at('sets/off-task-weather.jsonl'), at('data.jsonl'));
    truncateSync(join(run, 'checkpoint-160/model.safetensors'), 9999);
    const filled = await open();
    const { draft, checkpoints } = filled.form;
    expect(checkpoints.map(({ isIncomplete }) => isIncomplete)).toEqual([false, false, false, true]);
    expect(draft.checkpoints).toEqual([40, 80, 120].map((step) => join(run, `checkpoint-${step}`)));
    expect([draft.reference, draft.sets[0].file, draft.options.temperature]).toEqual([
      at('base'),
      at('data.jsonl'),
      '0.7',
    ]);
    expect(presetOf(filled).origins).toMatchObject({
      reference: 'named in config.yaml',
      sets: { [at('data.jsonl')]: 'dataset_name in config.yaml' },
      options: { temperature: 'temperature in config.yaml' },
    });
    expect(presetOf(filled, 'defaults').options.temperature).toBe('1');

    const clicked = [join(run, 'checkpoint-80')];
    const bySetting = await open({ clicked }, { temperature: 0.5 });
    expect([bySetting.form.draft.checkpoints, bySetting.form.draft.options.temperature]).toEqual([clicked, '0.5']);
    expect(presetOf(bySetting).origins.options.temperature).toBe('the setting runlens.temperature');
    expect(existsSync(join(run, '.runlens'))).toBe(false);
  });

  test('a guessed reference is flagged, and of two guesses neither is filled in', async () => {
    const { at, run, open } = project();
    for (const name of ['config.yaml', 'train.log']) rmSync(join(run, name));
    expect(presetOf(await open())).toMatchObject({
      reference: at('base'),
      notes: [expect.stringContaining('a guess')],
    });
    cpSync(at('base'), at('sft'), { recursive: true });
    const filled = await open();
    expect(filled.form.references.map(({ name }) => name)).toEqual(['base', 'sft']);
    expect((await check(filled)).verdict.problems.reference).toBe('Enter the model that training started from.');
  });

  test("the last choices come first, and a namesake of the trainer's reference is told from it", async () => {
    const { at, run, open } = project();
    cpSync(at('base'), at('other/base'), { recursive: true });
    const sets = [{ role: 'off-task' as const, file: null }];
    rememberChoices(run, { reference: { name: 'base', path: at('other/base') }, sets });
    const filled = await open();
    expect(filled.form.draft).toMatchObject({ reference: at('other/base'), sets });
    expect(presetOf(filled, 'run').reference).toBe(at('base'));
    const warning = `The trainer's reference was ${at('base')} (named in config.yaml).`;
    expect((await check(filled)).verdict.reference.warning).toBe(warning);
    expect((await check(filled, { reference: 'base' })).verdict.reference).toEqual({ name: 'base', path: at('base') });
  });

  test("the last choices take the run's options if they said so, or if those would change their numbers", async () => {
    const { at, run, open } = project();
    const newTokensWith = async (more) => {
      const sets = [{ role: 'on-task', file: at('sets/on-task-addition.jsonl') }];
      rememberChoices(run, { reference: { name: 'base', path: at('base') }, sets, ...more });
      return (await open()).form.draft.options['max-new-tokens'];
    };
    expect(await newTokensWith({})).toBe('256');
    expect(await newTokensWith({ asTrained: true })).toBe('16');
    expect(await newTokensWith({ text: 'reference' })).toBe('16');
    expect(await newTokensWith({ text: 'reference', asTrained: false })).toBe('256');
  });

  test('a setup of runlens.yaml ignores the settings, and keeps its name until it is changed', async () => {
    const { at, open } = project();
    write(at('runlens.yaml'), 'setups:\n  sums:\n    on-task: sets/on-task-addition.jsonl\n    seed: 3\n');
    const filled = await open({}, { temperature: 0.5 });
    const { id: preset, reference, sets, options } = presetOf(filled, 'project sums');
    const from = (more = {}, name = '') =>
      check(filled, { preset, reference, sets, name, options: { ...options, ...more } });
    expect((await from({ device: 'cpu', temperature: '1.0' })).request).toMatchObject({
      setupName: 'sums',
      temperature: 1,
      text: { seed: 3 },
      reference: { path: at('base') },
    });
    expect((await from({ seed: '4' })).request).not.toHaveProperty('setupName');
    expect((await from({ seed: '4' }, ' mine ')).request.setupName).toBe('mine');
    expect((await from({ seed: '4' }, 'sums')).verdict.problems.name).toContain('already named "sums"');

    write(at('runlens.yaml'), 'setups:\n  sums:\n    sead: 3\n');
    expect((await open()).form.notes).toEqual([expect.stringMatching(/could not be loaded.*runlens\.yaml.*sead/)]);
  });
});

describe('saved setups', () => {
  const ignore = () => undefined;
  const scoreWith = async (request) =>
    (
      await runJob(
        request,
        { script: SCORER, signal: new AbortController().signal },
        { note: ignore, warn: ignore, log: ignore, progress: ignore },
      )
    ).results;

  test('the pinned or last one opens unless a changed setting goes against it, and each gives back the request that made it', async () => {
    const { run, open } = project();
    const steps = (...numbers) => numbers.map((step) => join(run, `checkpoint-${step}`));
    const options = { device: 'cpu', 'max-rows': '3' };
    const filled = await open();
    const { request: first } = await check(filled, { checkpoints: steps(40, 80), name: 'first', options });
    const [{ setup }] = await scoreWith(first);
    await scoreWith(
      (await check(filled, { checkpoints: steps(40), options: { ...options, temperature: '2' } })).request,
    );

    const later = await open();
    expect(later.form.draft).toMatchObject({
      checkpoints: steps(40, 80, 120, 160),
      options: { temperature: '2', system: '', device: 'auto' },
    });
    expect(presetOf(later).scored).toEqual(steps(40));
    expect((await check(later, { name: 'first' })).verdict.problems.name).toContain('already named');
    expect((await check(later, { name: 'x'.repeat(81) })).verdict.problems.name).toContain('80 characters');

    expect((await open({}, { temperature: 0.5 })).form.draft.options.temperature).toBe('0.5');
    changeSetup(run, setup, { pinnedAt: new Date().toISOString() });
    expect((await open({}, { temperature: 0.5 })).form.draft).toMatchObject({
      preset: `saved ${setup}`,
      options: { temperature: '1' },
    });

    const more = await open({ again: { setup, change: false } });
    const { request } = await check(more, { options: { device: 'cpu' } });
    expect(request).toEqual({ ...first, checkpoints: steps(120, 160), setupName: undefined });
    expect((await open({ again: { setup, change: true } })).form.draft.checkpoints).toEqual(steps(40, 80));
    await expect(open({ again: { setup: 'removed', change: true } })).rejects.toThrow('no longer saved');
  });

  test('one of an earlier release gives its reference and a warning, and opens only when it is named', async () => {
    const { run, open } = project();
    cpSync(join(FIXTURES, 'stored/format-1/policy/kl'), join(run, '.runlens/kl'), { recursive: true });
    expect((await open()).form.draft.preset).toBe('run');
    const [{ id, reference }] = savedSetupsOf(run, 'kl');
    expect(presetOf(await open({ again: { setup: id, change: true } }))).toMatchObject({
      reference: reference.path,
      scored: [],
      notes: [expect.stringContaining('An older version of RunLens')],
    });
  });
});

describe('checking', () => {
  test('each wrong field gets its own problem, and no request is made', async () => {
    const { at, open } = project();
    mkdirSync(at('empty'));
    const filled = await open();
    const sets = [{ role: 'on-task', file: writeSet([{ asked: 'a', said: 'b' }]) }];
    const { verdict, request } = await check(filled, { reference: 'empty', checkpoints: [], sets });
    expect([verdict.state, request]).toEqual(['refused', undefined]);
    expect(verdict.problems).toMatchObject({
      reference: expect.stringContaining(at('empty')),
      checkpoints: 'Select at least one checkpoint.',
    });
    expect(verdict.sets).toMatchObject([
      { problem: expect.any(String), columns: [{ name: 'asked' }, { name: 'said' }] },
    ]);
    expect((await check(filled, { sets: [] })).verdict.problems.sets).toBe('Add at least one set.');
    expect((await check(filled, { reference: at('gone') })).verdict.problems.reference).toMatch(/no such folder/);
    const ofHub = await check(filled, { reference: 'nobody/nothing' });
    expect([ofHub.verdict.reference, ofHub.request]).toEqual([{ download: 'nobody/nothing' }, undefined]);
  });

  test('a watch is checked on the latest checkpoint that opens', async () => {
    const { run, open } = project();
    write(join(run, 'checkpoint-160/config.json'), '{,}');
    const { request } = await check(await open({ purpose: 'watch' }));
    expect(request.checkpoints).toEqual([join(run, 'checkpoint-120')]);
  });

  test("a split file's parts are counted", async () => {
    const sets = [{ role: 'on-task', file: join(FIXTURES, 'sets/verl.parquet'), splitBy: 'data_source' }];
    const { verdict } = await check(await project().open(), { sets });
    expect(verdict.sets[0].parts.map(([value]) => value)).toEqual(['maths/small', 'words']);
    expect(verdict.samplesResponses).toBe(true);
  });

  test("the scorer's errors are put beside their fields", async () => {
    const { open } = project();
    const filled = await open();
    const reference = copyModels('llama')('llama/base');
    expect((await examined(filled, { reference })).verdict.problems).toEqual({
      reference: expect.stringContaining('KL needs both models to have the same vocabulary'),
    });
    const rows = [...Array(60).fill({ prompt: 'a', response: ' b' }), { prompt: 'a' }];
    const sets = [filled.form.draft.sets[0], { role: 'off-task', file: writeSet(rows) }];
    const { verdict, request } = await examined(filled, { sets });
    expect(verdict.sets.map(({ problem }) => problem)).toEqual([undefined, expect.stringContaining('61')]);
    expect(request).toBeUndefined();
    const small = await examined(filled, { options: { memory: '1MB', device: 'cpu' } });
    expect(small.verdict.problems).toEqual({ memory: expect.stringContaining('too little') });
  });

  test('a broken checkpoint is a warning among sound ones and a refusal alone, and nothing is saved', async () => {
    const { run, open } = project();
    editJson(join(run, 'checkpoint-80/config.json'), { model_type: 'unheard-of' });
    const { verdict, request } = await examined(await open());
    expect(verdict.warnings).toEqual([expect.stringContaining('Left out checkpoint-80')]);
    expect(verdict.cost).toContain('scores 3 checkpoints');
    expect(request.checkpoints).toHaveLength(4);
    truncateSync(join(run, 'checkpoint-120/model.safetensors'), 100_000);
    const alone = await examined(await open({ clicked: [join(run, 'checkpoint-120')] }));
    expect(alone.verdict.problems).toEqual({ checkpoints: expect.stringContaining('checkpoint-120') });
    expect(existsSync(join(run, '.runlens'))).toBe(false);
  });

  test('only the latest draft can be accepted', async () => {
    const filled = await project().open();
    const told = new Set();
    const checker = new DraftChecker(filled, SCORER, (revision, { state }) => told.add(`${revision} ${state}`));
    onTestFinished(() => checker.stop());
    checker.check(1, edited(filled), false);
    const first = checker.accept(1);
    checker.check(2, edited(filled, { options: { temperature: '2' } }), false);
    expect((await checker.accept(2)).temperature).toBe(2);
    expect([await first, await checker.accept(1)]).toEqual([undefined, undefined]);
    expect([...told]).toEqual(['2 checking', '2 passed']);
  });

  test.each([
    ['an idle GPU is opened', {}, {}, false, /memory/, ['GPU-aa11']],
    ['a GPU that trains is left alone', { free: 2048 }, {}, false, /in use/, []],
    ['so is the GPU while a job runs', {}, {}, true, /Another job/, []],
    ['so is the GPU of a job for Slurm', {}, { onSlurm: true }, false, /Slurm/, []],
  ])('%s', async (_, card, change, isBusy, until, opened) => {
    vi.stubEnv('PATH', pathWithCards(listingOf(card)));
    onTestFinished(() => void vi.unstubAllEnvs());
    const { script, notes } = standInScorer();
    const { verdict } = await examined(await project().open(), change, { script, isBusy, until });
    expect(verdict.state).toBe('passed');
    expect(notes().flatMap(({ step, card }) => (step === 'open' && card ? card : []))).toEqual(opened);
  });

  test.each(['given', 'reference', 'checkpoint'])(
    'the estimate on %s text is the cost that the job tells',
    async (source) => {
      const { at, run } = project();
      const checkpoints = [40, 80].map((step) => join(run, `checkpoint-${step}`));
      const options = { text: { source, maxRows: 4 }, sampling: { maxNewTokens: 4 } };
      const job = jobOf(checkpoints, at('base'), at('sets/on-task-addition.jsonl'), options);
      const events = [];
      await performJob({ ...job, estimate: true }, CPU, (event) => events.push(event));
      expect(events.map(({ type }) => type)).toEqual(['warning', 'progress', 'cost', 'cost']);
      expect(events[3]).toEqual((await score(job)).events.find(({ type }) => type === 'cost'));
    },
  );
});
