import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { computedKlFrom, klSetupsOf } from '../../../src/runs/computedKl';
import { copySample, expectClose, FIXTURES, readJson, runCli, write } from '../../support/helpers';

const PYTORCH = readJson(join(FIXTURES, 'grading.json'));
const RUN = 'grpo-beta-0';
const GREEDY = ['--sample-temperature', '0', '--max-new-tokens', '16'];
const accuracyOf = (name) => PYTORCH.greedy[name].filter(({ right }) => right).length / 16;

/** The sample with two checkpoints, and its first 16 sums. */
function project() {
  const cwd = copySample();
  for (const step of [80, 120]) rmSync(join(cwd, RUN, `checkpoint-${step}`), { recursive: true });
  const lines = readFileSync(join(cwd, 'sets/on-task-addition.jsonl'), 'utf8').split('\n');
  const rows = lines.slice(0, 16).map((line) => JSON.parse(line));
  const cli = (...args) => runCli(args, { cwd });
  const json = async (...args) => {
    const { status, stdout, stderr } = await cli(...args, '--format', 'json');
    expect(status, stderr).toBe(0);
    return { ...JSON.parse(stdout), stderr };
  };
  return {
    ...{ cwd, rows, cli, json },
    save: (name, some) => write(join(cwd, name), some.map((row) => JSON.stringify(row)).join('\n')),
    listed: () => computedKlFrom(klSetupsOf(join(cwd, RUN))[0]).checkpoints,
  };
}

describe('a run whose checkpoints answer sums', () => {
  const { cwd, cli, json, save, listed } = project();
  const withTotals = (totalOf) =>
    save(
      'sums.jsonl',
      PYTORCH.sums.map((row, at) => ({ prompt: row.prompt, total: totalOf(row, at) })),
    );
  const sums = ['--on-task', 'sums.jsonl', ...GREEDY];

  test("a saved result is graded without being scored again, and the scores are PyTorch's", async () => {
    withTotals(({ answer }) => `Add them.\n#### ${answer}`);
    expect(accuracyOf('base')).not.toBe(accuracyOf('checkpoint-160'));
    const plain = await json('kl', RUN, ...sums, '--text', 'checkpoint');
    expect(plain.checkpoints[0].sets[0].score).toBeUndefined();
    const { checkpoints, stderr } = await json('kl', RUN, ...sums, '--grade', 'total');
    expect(stderr.match(/its saved result is reused/g)).toHaveLength(2);
    for (const [at, { name, setup, computedAt, sets }] of checkpoints.entries()) {
      expect(plain.checkpoints[at]).toMatchObject({ setup, computedAt });
      expect(sets[0].score).toMatchObject({ mean: accuracyOf(name), reference: { mean: accuracyOf('base') } });
      const { interval } = sets[0].score;
      expect(listed()[at].score).toMatchObject({ mean: accuracyOf(name), interval });
      expect(listed()[at].kl.intervals.token).toEqual(sets[0].statistics.kl.interval);
    }
  });

  test('the table and the CSV have the score too', async () => {
    const score = accuracyOf('checkpoint-160');
    const { stdout: table } = await cli('kl', RUN, ...sums, '--grade', 'total');
    expect(table).toMatch(new RegExp(`^checkpoint-160 +sums +${(100 * score).toFixed(1)}%`, 'm'));
    const { stdout } = await cli('kl', RUN, ...sums, '--grade', 'total', '--format', 'csv');
    const [header, last] = [0, -1].map((at) => stdout.trim().split('\n').at(at).split(',').slice(-10));
    expect([header[0], last[0], header[9], last[9]]).toEqual([
      'score',
      `${score}`,
      'referenceScore',
      `${accuracyOf('base')}`,
    ]);
  });

  test("changes sets every model's response side by side, with the flips first", async () => {
    const { base, 'checkpoint-160': last } = PYTORCH.greedy;
    const [{ prompts, checkpoints }] = (await json('changes', RUN, '--top', '0')).sets;
    const flipped = [...base.keys()].filter((at) => base[at].right !== last[at].right).map((at) => at + 1);
    expect(flipped.length).toBeGreaterThan(0);
    expect(new Set(prompts.slice(0, flipped.length).map(({ line }) => line))).toEqual(new Set(flipped));
    for (const { line, models } of prompts)
      expect(
        models.map(({ responses: [{ text, tokens, grade }] }) => ({ text, tokens, right: grade.verdict === 'right' })),
      ).toEqual(Object.values(PYTORCH.greedy).map((answers) => answers[line - 1]));
    const { flips, checkpoint } = checkpoints[1].changes;
    expect(flips.gained - flips.lost).toBe(16 * (accuracyOf('checkpoint-160') - accuracyOf('base')));
    expect(checkpoint).toMatchObject({
      stopRate: 1,
      meanTokens: last.reduce((sum, { tokens }) => sum + tokens, 0) / 16,
    });
  });

  test("a new ground truth replaces every old score, also a deleted checkpoint's", async () => {
    rmSync(join(cwd, RUN, 'checkpoint-40'), { recursive: true });
    withTotals((_, at) => (at === 0 ? null : 1000));
    await json('kl', `${RUN}/checkpoint-160`, ...sums, '--grade', 'total');
    const wanted = { mean: 0, reference: { mean: 0 }, sets: [{ responses: 15, noTruth: 1 }] };
    expect(listed().map(({ score }) => score)).toMatchObject([wanted, wanted]);
    const { stderr } = await json('kl', RUN, ...sums, '--text', 'checkpoint');
    expect(stderr).toMatch(/scores on sums, graded by "total", were removed/);
    expect(listed().map(({ score }) => score)).toEqual([undefined, undefined]);
  });
});

test("text that the checkpoint did not write is graded under its author's name, and is not the checkpoint's score", async () => {
  const { rows, cli, json, save, listed } = project();
  const last = `${RUN}/checkpoint-160`;
  save(
    'verl.jsonl',
    PYTORCH.sums.map(({ prompt, answer }) => ({ prompt, reward_model: { ground_truth: String(answer) } })),
  );
  const [sampled] = (await json('kl', last, '--on-task', 'verl.jsonl', ...GREEDY)).checkpoints;
  expect(sampled.sets[0].score).toMatchObject({ of: 'reference', mean: accuracyOf('base') });
  expect([sampled.score, listed()[0].score]).toEqual([undefined, undefined]);

  save(
    'attempts.jsonl',
    rows.map((row, at) => (at < 4 ? { ...row, response: ' It is 99.' } : row)),
  );
  const { stdout } = await cli('kl', last, '--on-task', 'attempts.jsonl', '--grade', 'answer');
  expect(stdout).toMatch(/not the checkpoint's score.*^the file +attempts +75\.0%/ms);
  expect(listed()[0].score).toBeUndefined();
});

test('a named setup has the checkpoints answer in place of worked solutions, on several scorers', async () => {
  const { cwd, json, save } = project();
  save(
    'solved.jsonl',
    PYTORCH.sums.map((row) => ({ ...row, response: ` The sum is ${row.answer}.` })),
  );
  save('other.jsonl', [{ prompt: 'A brave cat' }]);
  write(
    join(cwd, 'runlens.yaml'),
    'setups:\n  sums: {on-task: solved.jsonl, off-task: other.jsonl, grade: answer, sample-temperature: 0, max-new-tokens: 16}\n',
  );
  const { checkpoints } = await json('kl', RUN, '--setup', 'sums', '--scorers', '2');
  for (const { name, score, sets } of checkpoints) {
    expect(score).toMatchObject({ mean: accuracyOf(name), reference: { mean: accuracyOf('base') } });
    expect(sets.map(({ textSource }) => textSource)).toEqual(['checkpoint', 'checkpoint']);
  }
  expect(checkpoints).toHaveLength(2);
});

test("each checkpoint's dump is graded against its own gts, before it is cut to the maximum length", async () => {
  const { rows, json, save } = project();
  const dump = (step, right) =>
    save(
      `dumps/${step}.jsonl`,
      rows.slice(0, 4).map(({ prompt, answer }, at) => {
        const output = ` I think it is ${answer + 1}. The sum is ${at < right ? answer : 0}.`;
        return { input: prompt, output, gts: String(answer), score: 0, step };
      }),
    );
  dump(40, 1);
  dump(160, 3);
  const { checkpoints } = await json('kl', RUN, '--on-task', 'dumps/{step}.jsonl', '--max-length', '22');
  expect(checkpoints[0].sets[0].samples[0].truncated).toBe(true);
  expect(checkpoints.map(({ score }) => score.mean)).toEqual([0.25, 0.75]);
});

test('a column that is missing, or holds no answers, is refused before any model runs', async () => {
  const { cli, save } = project();
  save('code.jsonl', [{ prompt: 'Add.', tests: { inputs: [1] } }]);
  const refusal = async (column) => {
    const { status, stderr } = await cli('kl', RUN, '--on-task', 'code.jsonl', '--grade', column);
    expect(status).toBe(2);
    return stderr;
  };
  expect(await refusal('total')).toMatch(/code\.jsonl.*no column "total"; its columns are prompt, tests/);
  expect(await refusal('tests')).toMatch(/"tests" does not contain short final answers/);
});

test("the tokens that gained and lost most probability are PyTorch's, also those that the text lacks", async () => {
  const { rows, json, save } = project();
  save('twice.jsonl', [...rows, ...rows.slice(0, 3)]);
  const sets = ['--on-task', 'twice.jsonl', '--off-task', 'sets/off-task-weather.jsonl'];
  await json('kl', `${RUN}/checkpoint-160`, ...sets, '--temperature', String(PYTORCH.temperature));
  const measured = await json('tokens', RUN, '--whole-vocabulary');
  for (const [at, wanted] of PYTORCH.shifts.entries()) {
    const got = measured.sets[at].wholeVocabulary;
    expect(got.positions).toBe(wanted.positions);
    for (const kind of ['promoted', 'suppressed'])
      for (const [rank, { id, p, q, count }] of wanted[kind].entries()) {
        expect(got[kind][rank]).toMatchObject({ id, count });
        expectClose(got[kind][rank].shift, p - q, 0, 2e-5 * Math.max(p, q), `${kind} ${id}`);
        expectClose(got[kind][rank].p, p, 2e-5);
      }
  }
  expect(PYTORCH.shifts[0].promoted.some(({ count }) => count === 0)).toBe(true);
  expect((await json('tokens', RUN)).sets).toEqual(measured.sets);
});
