import { readFileSync, rmSync, truncateSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { Cancelled } from '../../../src/base/errors';
import { NewCheckpoints } from '../../../src/checkpoints/newCheckpoints';
import { runJob } from '../../../src/jobs/runJob';
import { watchedSetupName } from '../../../src/jobs/savedSetups';
import { Watch, WatchedRequest } from '../../../src/jobs/watch';
import { loadFailures } from '../../../src/store/failures';
import { copySample, jobOf, ROOT, write } from '../../support/helpers';
import { fillWithNaN } from '../../support/safetensors';
import { loadResults } from '../../support/results';

const MINUTE = 60_000;
const QUIET = { note() {}, warn() {}, log() {}, progress() {} };

/** A watch whose clock the test moves. */
function watchOf(look, score) {
  const [clock, reported, tried] = [{ now: 0 }, [], []];
  const watcher = {
    look: () => look(clock.now),
    score: (checkpoint, signal) => (tried.push(basename(checkpoint)), score(checkpoint, signal)),
    report: (message) => reported.push(message),
  };
  const watch = new Watch(watcher, () => clock.now);
  const after = async (minutes = 0) => {
    clock.now += minutes * MINUTE;
    await watch.scoreWhatIsDue();
    return tried.splice(0);
  };
  return { watch, reported, after };
}

function realWatch(steps) {
  const sample = copySample();
  const run = join(sample, 'grpo-beta-0');
  for (const step of [40, 80, 120, 160])
    if (!steps.includes(step)) rmSync(join(run, `checkpoint-${step}`), { recursive: true });
  const checkpoints = new NewCheckpoints(run);
  const score = (checkpoint, signal) => {
    const job = jobOf(checkpoint, join(sample, 'base'), join(sample, 'sets/on-task-addition.jsonl'));
    return runJob({ ...job, device: 'cpu' }, { script: join(ROOT, 'dist/scorer.js'), signal }, QUIET);
  };
  const at = (step, file = '') => join(run, `checkpoint-${step}`, file);
  return { run, at, ...watchOf((now) => checkpoints.look(now), score) };
}

test('a stray comma in config.json is reported, stays listed while others are scored, and is scored once mended', async () => {
  const { run, at, watch, reported, after } = realWatch([40, 80]);
  const config = readFileSync(at(40, 'config.json'), 'utf8');
  write(at(40, 'config.json'), config.replace(/\s*}\s*$/, ',}'));
  expect([await after(), await after()]).toEqual([[], ['checkpoint-40', 'checkpoint-80']]);
  expect(reported).toEqual([expect.stringMatching(/checkpoint-40.*config.json: this file is not valid JSON/)]);
  expect([watch.problems, loadFailures(run, 'kl')]).toMatchObject([reported, [{ step: 40 }]]);

  write(at(40, 'config.json'), config);
  expect([await after(), await after()]).toEqual([[], ['checkpoint-40']]);
  expect([watch.problems, loadFailures(run, 'kl'), reported.length]).toEqual([[], [], 1]);
  expect(loadResults(run).setups[0].map(({ step }) => step)).toEqual([40, 80]);
});

test('NaN weights are not scored again until their files change', async () => {
  const { at, watch, after } = realWatch([40]);
  fillWithNaN(at(40));
  expect([await after(), await after(), await after(600)]).toEqual([[], ['checkpoint-40'], []]);
  expect(watch.problems).toEqual([expect.stringContaining('NaN')]);
});

test('an incomplete checkpoint is handed out once the trainer has moved on, or has left it for ten minutes', () => {
  const { run, at } = realWatch([40, 80, 120]);
  for (const step of [40, 120]) truncateSync(at(step, 'model.safetensors'), 5000);
  const checkpoints = new NewCheckpoints(run);
  const found = [0, 1, 9, 11, 12].map((minutes) => checkpoints.look(minutes * MINUTE).map((path) => basename(path)));
  expect(found).toEqual([[], ['checkpoint-40', 'checkpoint-80'], [], ['checkpoint-120'], []]);
});

test("a job that fails by no fault of the checkpoint's is tried again, ever more seldom, and reported once", async () => {
  const found = ['/run/checkpoint-1'];
  let error = new Error('the GPU is out of memory');
  const { watch, reported, after } = watchOf(
    () => found.splice(0),
    () => (error ? Promise.reject(error) : Promise.resolve()),
  );
  const minutes = [];
  for (let minute = 0; minute < 130; minute++) if ((await after(minute && 1)).length > 0) minutes.push(minute);
  expect(minutes).toEqual([0, 1, 3, 7, 15, 31, 61, 91, 121]);
  expect(reported).toEqual([expect.stringMatching(/^checkpoint-1 could not be scored.*out of memory/)]);
  error = undefined;
  await after(30);
  expect([watch.problems, await after(600)]).toEqual([[], []]);
});

test('a job that the user cancels is no failure, and a retry that waits in the queue is not queued again', async () => {
  const found = ['/run/a', '/run/b'];
  let score = (path) => Promise.reject(path === '/run/a' ? new Cancelled() : new Error('busy'));
  const { watch, after } = watchOf(
    () => found.splice(0),
    (path) => score(path),
  );
  await after();
  expect(watch.problems).toEqual([expect.stringMatching(/^b /)]);
  score = () => new Promise(() => {});
  void after(5);
  expect(await after(5)).toEqual(['b']);
  expect(await after(5)).toEqual([]);
});

test('stopping aborts its jobs, and an error that its front end throws ends it', async () => {
  const hang = (_, signal) => new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
  const { watch, reported } = watchOf(() => ['/run/a'], hang);
  const following = watch.follow();
  setImmediate(() => watch.stop());
  await following;
  expect(reported).toEqual([]);

  const fatal = new Error('there is no such set');
  const report = (_, error) => {
    throw error;
  };
  await expect(new Watch({ look: () => ['/run/a'], score: () => Promise.reject(fatal), report }).follow()).rejects.toBe(
    fatal,
  );
});

test('a watch stays on one setup, refuses an edited set, and never takes the page from a later job', async () => {
  const sample = copySample();
  const [run, set] = [join(sample, 'grpo-beta-0'), join(sample, 'sets/on-task-addition.jsonl')];
  const job = { ...jobOf(run, join(sample, 'base'), set), device: 'cpu' };
  const start = (request) =>
    runJob(request, { script: join(ROOT, 'dist/scorer.js'), signal: new AbortController().signal }, QUIET);
  const watched = new WatchedRequest(job);
  const score = (step) => watched.score(join(run, `checkpoint-${step}`), start);
  await score(40);
  await start({ ...job, checkpoints: [join(run, 'checkpoint-40')], temperature: 2 });

  const rows = readFileSync(set, 'utf8');
  write(set, rows.slice(rows.indexOf('\n') + 1));
  await expect(score(80)).rejects.toThrow(/has changed since this setup was first scored/);
  write(set, rows);
  await score(80);
  const shown = loadResults(run).setups.map((results) => results.map(({ temperature, step }) => [temperature, step]));
  expect(shown).toEqual([
    [[2, 40]],
    [
      [1, 40],
      [1, 80],
    ],
  ]);
  expect(watchedSetupName(run, watched.request)).toBe('T = 1');
});
