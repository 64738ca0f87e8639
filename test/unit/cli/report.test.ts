import { execFileSync } from 'node:child_process';
import { appendFileSync, cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { latexText } from '../../../src/metrics/report/latex';
import { storedFilesIn } from '../../../src/store/files';
import { copySample, expectClose, FIXTURES, readJson, ROOT, runCli, scratchFolder, write } from '../../support/helpers';

const [FREE, HELD] = ['grpo-beta-0', 'grpo-beta-0.2'];
const SETS = ['--ref', 'base', '--on-task', 'sets/on-task-addition.jsonl', '--off-task', 'sets/off-task-stories.jsonl'];
const PYTORCH = readJson(join(FIXTURES, 'sample-kl.json'));
let cwd, scored;

const report = (...args) => runCli(['report', ...args], { cwd });
const json = async (...args) => JSON.parse((await report(...args, '--format', 'json')).stdout);
/** Runs a command that a report quotes, as a colleague would. */
const inShell = (command) =>
  execFileSync('bash', ['-c', `runlens() { "$0" "$CLI" "$@"; }\n${command}`, process.execPath], {
    ...{ encoding: 'utf8', stdio: ['ignore', 'pipe', 'ignore'] },
    env: { ...process.env, CLI: join(ROOT, 'dist/cli.js') },
  });

beforeAll(async () => {
  cwd = copySample();
  const checkpoints = [FREE, ...[40, 80, 120].map((step) => `${HELD}/checkpoint-${step}`)];
  const { stdout } = await runCli(['kl', ...checkpoints, ...SETS, '--device', 'cpu', '--format', 'json'], { cwd });
  scored = JSON.parse(stdout).checkpoints;
});

describe('on the sample', () => {
  test('its KL is PyTorch’s, and in any formula the very figures of runlens kl', async () => {
    for (const formula of ['kl', 'reverseKl']) {
      const { runs } = await json(FREE, HELD, '--formula', formula);
      for (const { run, step, summary } of scored) {
        const { onTask, offTask, ratio } = runs
          .find(({ name }) => name === run)
          .checkpoints.find((each) => each.step === step);
        expect(summary[formula]).toMatchObject({ onTask, offTask, ratio });
        if (formula === 'kl') expectClose(onTask.mean, PYTORCH[`${run}/checkpoint-${step}`]['on-task-addition'], 1e-4);
      }
    }
  });

  test('report, compare and every format give one answer', async () => {
    const budget = String(PYTORCH[`${HELD}/checkpoint-120`]['on-task-addition'] * 1.01);
    const args = [FREE, HELD, '--kl-budget', budget, '--per', 'token'];
    for (const format of ['table', 'markdown', 'latex', 'html'])
      expect((await report(...args, '--format', format)).stdout).toContain(`Keep ${HELD}/checkpoint-120`);
    const rows = (await report(...args, '--format', 'csv')).stdout
      .trimEnd()
      .split('\n')
      .map((line) => line.split(','));
    expect(rows).toHaveLength(9);
    expect(rows.filter((row) => row[rows[0].indexOf('keep')] === 'true').map((row) => row[2])).toEqual([
      'checkpoint-120',
    ]);
    const { tradeOff } = JSON.parse((await runCli(['compare', ...args, '--format', 'json'], { cwd })).stdout);
    expect(tradeOff).toMatchObject({
      rankedBy: 'evalScore',
      best: { run: 1, step: 120, evalScore: tradeOff.keep.score },
    });
  });

  test('its commands repeat it, and compute what it lacks', async () => {
    const first = await json(
      '.',
      '--score',
      'eval_entropy',
      '--better',
      'lower',
      '--kl-role',
      'off-task',
      '--baseline',
      HELD,
    );
    expect(JSON.parse(inShell(first.commands.repeat))).toEqual(first);
    expect(first.runs[1].checkpoints[3].onTask).toBeNull();
    inShell(first.commands.compute[0]);
    const { runs, commands } = JSON.parse(inShell(first.commands.repeat));
    expectClose(runs[1].checkpoints[3].onTask.mean, PYTORCH[`${HELD}/checkpoint-160`]['on-task-addition'], 1e-4);
    expect(commands.compute).toEqual([]);
  });

  test('names stay text, secrets stay out, and the files load nothing', async () => {
    const name = `<img src=x> & a_b|$c#%`;
    const secret = `hf_${'a1'.repeat(17)}`;
    const folder = scratchFolder();
    for (const [run, as, note] of [
      [FREE, name, `--token ${secret}`],
      [HELD, '=1+1', 'none'],
    ]) {
      cpSync(join(cwd, run), join(folder, as), { recursive: true });
      appendFileSync(join(folder, as, 'config.yaml'), `launch: ${note}\n`);
    }
    const formats = ['html', 'svg', 'markdown', 'latex', 'csv', 'json'];
    const all = await Promise.all(formats.map(async (format) => (await report(folder, '--format', format)).stdout));
    const [html, svg, markdown, latex, csv] = all;
    expect(all.join()).not.toContain(secret);
    expect(html).toContain('--token (hidden)');
    for (const page of [html, svg]) {
      expect(page).toContain('&#60;img src=x&#62; &#38; a_b');
      expect(page).not.toMatch(/<(img|script|link|image|iframe|a)\b|href=|url\(|@import/);
    }
    expect(markdown).toContain('| \\<img src=x\\> \\& a\\_b\\|\\$c#%/checkpoint-40 |');
    expect(latex).toContain('\\textless{}img src=x\\textgreater{} \\& a\\_b\\textbar{}\\$c\\#\\%/checkpoint-40 &');
    expect(csv).toContain("\n'=1+1,");
  });

  test('a damaged result is named, and the rest is reported', async () => {
    const run = join(scratchFolder(), 'run');
    cpSync(join(cwd, FREE), run, { recursive: true });
    const [file] = storedFilesIn(run, 'kl');
    writeFileSync(file, readFileSync(file, 'utf8').split('\n').slice(0, 9).join('\n'));
    const { cautions, runs } = await json(run);
    expect(cautions).toEqual([expect.stringContaining('this saved result is corrupted')]);
    expect(runs[0].checkpoints.filter(({ ratio }) => ratio)).toHaveLength(3);
  });

  test.each([
    [['--score', 'bleu'], 'Use one of eval'],
    [['--score', 'task'], '--grade'],
    [['--score', 'entropy'], '--better'],
    [['-o', 'report.pdf'], 'the format cannot be inferred'],
    [['-o', 'base/config.json/report.html'], 'cannot be written'],
    [['--figure', 'frontier', '--format', 'csv'], '--format svg'],
    [['--table', 'differences'], 'two runs'],
  ])('%j is refused', async (args, message) => {
    expect(await report(FREE, ...args)).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(message) });
  });
});

test('with no saved KL it ranks by the logs, and says how to compute the rest', async () => {
  const sample = copySample();
  const file = join(sample, 'out/report.html');
  expect((await report(sample, '-o', file)).stderr).toContain(`Keep ${FREE}/checkpoint-160`);
  expect(readFileSync(file, 'utf8')).toMatch(/Its KL is not known.*runlens kl .*--on-task.*<svg/s);
});

test('the gap between two task scores is paired by prompt, as in the exact bootstrap', async () => {
  const sample = copySample();
  const flags = [...SETS, '--grade', 'auto', '--max-new-tokens', '16', '--device', 'cpu', '--format', 'json'];
  const { checkpoints } = JSON.parse((await runCli(['kl', FREE, ...flags], { cwd: sample })).stdout);
  const rightAt = (step) =>
    checkpoints.find((each) => each.step === step).sets[0].samples.map(({ grade }) => +(grade.verdict === 'right'));
  const { keep, runs } = await json(join(sample, FREE), '--score', 'task');
  const rivals = runs[0].checkpoints.filter(({ scoreGap }) => scoreGap);
  expect(rivals.some(({ scoreGap }) => scoreGap.mean < 0)).toBe(true);
  for (const { step, scoreGap } of rivals) {
    const gaps = rightAt(step).map((right, prompt) => right - rightAt(keep.step)[prompt]);
    const count = gaps.length;
    // Each gap is -1, 0 or 1, so the distribution of a resampled sum follows by convolution.
    let chances = Array.from({ length: 2 * count + 1 }, (_, at) => +(at === count));
    for (let draw = 0; draw < count; draw++)
      chances = chances.map((_, at, before) => gaps.reduce((sum, gap) => sum + (before[at - gap] ?? 0) / count, 0));
    const sumAt = (share) => chances.findIndex((chance) => (share -= chance) <= 0) - count;
    expect(scoreGap.mean * count).toBeCloseTo(gaps.reduce((a, b) => a + b));
    // A finite number of draws can put an end on the neighbouring sum.
    expect(Math.abs(scoreGap.interval.low * count - sumAt(0.025))).toBeLessThan(1.001);
    expect(Math.abs(scoreGap.interval.high * count - sumAt(0.975))).toBeLessThan(1.001);
  }
});

test('more than 100 runs are compared, and grouped by a main setting’s shared name', async () => {
  const folder = scratchFolder();
  for (let run = 0; run < 102; run++) {
    write(join(folder, `run-${run}/trainer_state.json`), JSON.stringify({ log_history: [{ step: 1, reward: run }] }));
    write(join(folder, `run-${run}/config.yaml`), `num_generations: ${run % 2 ? 4 : 8}\nbeta: 0\n`);
  }
  const { groups } = JSON.parse(
    (await runCli(['compare', folder, '--group-by', 'group_size', '--format', 'json'])).stdout,
  );
  expect(groups.map(({ runs }) => runs.length)).toEqual([51, 51]);
});

test('in LaTeX, a name can start no command and no option', () => {
  expect(latexText('[a]*\\input{x}--~^\nβ')).toBe(
    '{[}a{]}{*}\\textbackslash{}input\\{x\\}-{}-\\textasciitilde{}\\textasciicircum{} $\\beta$',
  );
});
