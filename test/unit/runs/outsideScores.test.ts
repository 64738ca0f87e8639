import fc from 'fast-check';
import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { rolesOf } from '../../../src/metrics/meaning/roles';
import { directionOf, standardErrorsOf } from '../../../src/metrics/table/outsideScores';
import { assemblyOf } from '../../../src/runs/assembly/lookUp';
import { attachSource, detachSource } from '../../../src/runs/assembly/attachments';
import { findRuns } from '../../../src/runs/discovery/findRuns';
import { RunDataSource } from '../../../src/runs/live/runData';
import { runCli, scratchFolder, write } from '../../support/helpers';
import { column, jsonLines, readRun, writeAged } from '../../support/logs';

const GSM8K = 'lm_eval/gsm8k/exact_match/strict-match/5-shot';
const DAY = 86_400;
const TRAINED_AT = 1.76e9;
const REWARDS = { 10: 0.1, 20: 0.2, 30: 0.3 };

/** A run that stopped a day ago at step 30 of 40. */
function makeRun(folder, outputDir = folder) {
  for (const step of [10, 20, 30]) write(join(folder, `checkpoint-${step}/adapter_config.json`), '{}');
  write(join(folder, 'args.json'), JSON.stringify({ output_dir: outputDir, learning_rate: 1e-6, max_steps: 40 }));
  const rows = Object.entries(REWARDS).map(([step, reward]) => ({
    step: +step,
    reward,
    timestamp: TRAINED_AT + +step,
  }));
  writeAged(join(folder, 'metrics.jsonl'), jsonLines(...rows), DAY);
  return folder;
}

function makeProject() {
  const project = scratchFolder();
  write(join(project, '.git/HEAD'), '');
  return { project, a: makeRun(join(project, 'out/a')), b: makeRun(join(project, 'out/b')) };
}

/** In the layout of lm-evaluation-harness 0.4.3 and later. */
function results(modelArgs, score, { config = {}, ...rest } = {}) {
  const gsm8k = { alias: 'gsm8k', 'exact_match,strict-match': score, 'exact_match_stderr,strict-match': 0.0125 };
  const document = {
    results: { gsm8k },
    group_subtasks: { gsm8k: [] },
    'n-shot': { gsm8k: 5 },
    higher_is_better: { gsm8k: { exact_match: true } },
    config: { model: 'hf', model_args: modelArgs, limit: null, ...config },
    date: TRAINED_AT + DAY,
    ...rest,
  };
  return JSON.stringify(document, null, 2);
}

const snapshotOf = async (run) => (await readRun(run)).snapshot;
const scoresOf = async (run, key = GSM8K) => {
  const { steps, values } = (await snapshotOf(run)).table.points(key);
  return Object.fromEntries(Array.from(steps, (step, index) => [step, values[index]]));
};

describe('lm-evaluation-harness results', () => {
  test('each goes to the run and step that it names, wherever in the project it lies', async () => {
    const { project, a, b } = makeProject();
    write(
      join(a, 'checkpoint-10/eval/x__y/results_2026-01-01T10-00-00.1.json'),
      results(`pretrained=${a}/checkpoint-10/`, 0.41),
    );
    write(
      join(project, 'eval_results/m/results_1.json'),
      results('pretrained=Qwen/Qwen2.5-7B,peft=out/a/checkpoint-20', 0.42),
    );
    const ofVllm = { pretrained: `${b}/checkpoint-10`, lora_local_path: './out/a/checkpoint-30' };
    write(join(project, 'evals/checkpoint-30/results.json'), results(ofVllm, 0.43));
    write(join(a, 'evals/results_b.json'), results(`pretrained=${b}/checkpoint-20,dtype=bfloat16`, 0.9));
    write(join(a, 'evals/results_base.json'), results('pretrained=Qwen/Qwen2.5-7B', 0.3));
    expect(await scoresOf(a)).toEqual({ 10: 0.41, 20: 0.42, 30: 0.43 });
    const { table, warnings, abandoned } = await snapshotOf(a);
    expect(column(table)).toEqual(REWARDS);
    expect(abandoned).toEqual([]);
    expect(table.columns.find(({ key }) => key === GSM8K).group).toBe('eval');
    expect([...standardErrorsOf(table, GSM8K).values]).toEqual([0.0125, 0.0125, 0.0125]);
    expect(warnings).toEqual([
      expect.stringMatching(
        /results_b.json is skipped: it evaluates .*b.checkpoint-20, which is not a checkpoint of this/,
      ),
      expect.stringMatching(/results_base.json is skipped: it evaluates Qwen.Qwen2.5-7B, which/),
    ]);
    expect((await findRuns([project])).runs.map(({ path }) => path).sort()).toEqual([a, b]);
  });

  test("fresh results, even of the last planned step, leave the run's state as it was", async () => {
    const { a } = makeProject();
    const before = new RunDataSource(await readRun(a), 60_000).data;
    write(join(a, 'results.json'), results(`pretrained=${a}/checkpoint-40`, 0.5));
    write(join(a, 'scores.csv'), 'step,metric,value\n40,aime,0.1\n');
    const after = new RunDataSource(await readRun(a), 60_000).data;
    expect(after.table.steps.at(-1)).toBe(40);
    expect([after.status, after.lastWrite, after.resumes]).toEqual(['ended', before.lastWrite, []]);
  });

  test('a moved project keeps its scores, and a path into a run that is gone lands nowhere', async () => {
    const { project, a } = makeProject();
    write(join(project, 'evals/results_1.json'), results(`pretrained=${a}/checkpoint-10`, 0.41));
    write(join(a, 'evals/results_2.json'), results(`pretrained=${a}/checkpoint-20`, 0.42));
    write(join(a, 'evals/results_3.json'), results('pretrained=/gone/out/a/checkpoint-30', 0.9));
    write(join(a, 'evals/results_4.json'), results('pretrained=other/out/c/checkpoint-30', 0.9));
    write(join(a, 'evals/results_5.json'), results(`pretrained=${a}/checkpoint-30-awq`, 0.9));
    renameSync(project, `${project}-moved`);
    expect(await scoresOf(join(`${project}-moved`, 'out/a'))).toEqual({ 10: 0.41, 20: 0.42 });
  });

  test('other shots, limits and templates get other columns, and the later of two evaluations stands', async () => {
    const { a } = makeProject();
    const model = `pretrained=${a}/checkpoint-10`;
    write(join(a, 'results_1.json'), results(model, 0.45, { date: TRAINED_AT + 2 * DAY }));
    write(join(a, 'results_2.json'), results(model, 0.44));
    write(join(a, 'results_3.json'), results(model, 0.2, { 'n-shot': { gsm8k: 0 }, chat_template: '{{ x }}' }));
    write(join(a, 'results_4.json'), results(model, 0.5, { config: { limit: 8 } }));
    write(join(a, 'results_5.json'), results(`pretrained=${a}/checkpoint-20`, 0.9, { date: TRAINED_AT - DAY }));
    expect(await scoresOf(a)).toEqual({ 10: 0.45 });
    expect(await scoresOf(a, 'lm_eval/gsm8k/exact_match/strict-match/chat')).toEqual({ 10: 0.2 });
    expect(await scoresOf(a, `${GSM8K}/limit-8`)).toEqual({ 10: 0.5 });
    expect((await snapshotOf(a)).warnings).toEqual([
      expect.stringContaining('Step 10 has several values'),
      expect.stringContaining('step 20 was trained again after this evaluation'),
    ]);
  });

  test('groups, directions, missing errors and the layout of version 0.3', async () => {
    const { a } = makeProject();
    const tasks = {
      mmlu: { 'acc,none': 0.6, 'acc_stderr,none': 0.004, alias: 'mmlu', sample_len: 14042 },
      mmlu_anatomy: { 'acc,none': 0.5, 'acc_stderr,none': 0.04 },
      time_dial: { 'word_perplexity,none': 9.5, 'word_perplexity_stderr,none': 'N/A', 'score,none': 0.1 },
    };
    const rest = {
      results: tasks,
      group_subtasks: { mmlu: ['mmlu_anatomy'] },
      'n-shot': { mmlu_anatomy: 5 },
      higher_is_better: { time_dial: { score: false } },
    };
    write(join(a, 'results_new.json'), results(`pretrained=${a}/checkpoint-10`, 0, rest));
    const old = { mmlu: { acc: 0.7, acc_stderr: 0.003 } };
    const config = { model: 'hf-causal', model_args: `pretrained=${a}/checkpoint-20`, num_fewshot: 5 };
    write(join(a, 'results_old.json'), JSON.stringify({ results: old, versions: { mmlu: 0 }, config }));
    const { table } = await snapshotOf(a);
    const scores = table.columns
      .filter(({ group }) => group === 'eval')
      .map(({ key }) => [key, directionOf(table, key)]);
    expect(scores).toEqual([
      ['lm_eval/mmlu/acc/5-shot', 'higher'],
      ['lm_eval/time_dial/word_perplexity', 'lower'],
      ['lm_eval/time_dial/score', 'lower'],
    ]);
    expect(await scoresOf(a, 'lm_eval/mmlu/acc/5-shot')).toEqual({ 10: 0.6, 20: 0.7 });
    expect(await scoresOf(a, 'lm_eval/mmlu_anatomy/acc/5-shot')).toEqual({ 10: 0.5 });
    expect(standardErrorsOf(table, 'lm_eval/time_dial/word_perplexity').steps).toHaveLength(0);
    expect(
      rolesOf(
        table.columns.map(({ key }) => key),
        null,
        undefined,
      ).keys.evalScore,
    ).toBeUndefined();
  });

  test('its keys may come in any order, even with the results beyond the head of the file', async () => {
    const { a } = makeProject();
    const task = (index) => [`task_${index}`, { doc_to_text: 'Question: "{{question}}" ]}'.repeat(20) }];
    const configs = Object.fromEntries(Array.from({ length: 200 }, (_, index) => task(index)));
    for (const rest of [{}, { configs }]) {
      const entries = Object.entries(JSON.parse(results(`pretrained=${a}/checkpoint-10`, 0.41, rest)));
      const orders = fc.shuffledSubarray(entries, { minLength: entries.length });
      await fc.assert(
        fc.asyncProperty(orders, fc.constantFrom(0, 2), async (shuffled, indent) => {
          const text = JSON.stringify(Object.fromEntries(shuffled), null, indent);
          expect(await scoresOf(write(join(scratchFolder(), 'results.json'), text))).toEqual({ 10: 0.41 });
        }),
        { seed: 1, numRuns: 25 },
      );
    }
  });

  test('a training log that quotes them stays a training log', async () => {
    const row = (step) => ({ step, reward: step / 100, results: { gsm8k: { 'acc,none': 0.5 } } });
    const log = write(join(scratchFolder(), 'metrics.jsonl'), jsonLines(row(10), row(20)));
    expect(await scoresOf(log, 'reward')).toEqual({ 10: 0.1, 20: 0.2 });
  });

  test('a folder of results is attached and a file detached like any log, and a cut file is reported', async () => {
    const { a, b } = makeProject();
    const folder = scratchFolder();
    write(join(folder, 'one/x.json'), results(`pretrained=${a}/checkpoint-10`, 0.41));
    write(join(folder, 'one/samples_gsm8k_2026-01-01T10-00-00.jsonl'), '{"doc_id": 0}\n');
    const second = write(join(folder, 'two/x.json'), results(`pretrained=${a}/checkpoint-20`, 0.42));
    write(join(folder, 'other/x.json'), results(`pretrained=${b}/checkpoint-30`, 0.9));
    write(join(folder, 'cut/x.json'), results(`pretrained=${a}/checkpoint-30`, 0.9).slice(0, -9));
    const { stdout, stderr } = await runCli(['metrics', a, '--log', folder, '--columns', GSM8K, '--format', 'csv']);
    expect(stdout.trim().split(/\r?\n/).slice(0, 3)).toEqual([`step,${GSM8K}`, '10,0.41', '20,0.42']);
    expect(stderr).toMatch(/cut.x.json: this file is not valid JSON/);
    detachSource(assemblyOf(a), second);
    expect(await scoresOf(a)).toEqual({ 10: 0.41 });
  });
});

describe('a table of step, metric and value', () => {
  test("its rows may come in any order, and replace nothing of the trainer's", async () => {
    const { a } = makeProject();
    const rows = [10, 20, 30].flatMap((step) => [`${step},reward,${step}.5`, `${step},gsm8k,0.${step}`]);
    await fc.assert(
      fc.asyncProperty(fc.shuffledSubarray(rows, { minLength: rows.length }), async (shuffled) => {
        write(join(a, 'eval_metrics.csv'), ['step,metric,value', ...shuffled].join('\n'));
        const { table, warnings, abandoned } = await snapshotOf(a);
        expect([column(table), warnings, abandoned]).toEqual([REWARDS, [], []]);
        expect(column(table, 'eval/reward')).toEqual({ 10: 10.5, 20: 20.5, 30: 30.5 });
        expect(column(table, 'eval/gsm8k')).toEqual({ 10: 0.1, 20: 0.2, 30: 0.3 });
      }),
      { seed: 1, numRuns: 10 },
    );
  });

  test('it may name tasks, runs, checkpoints, errors and directions', async () => {
    const { a, b } = makeProject();
    const byRun =
      'Run;Step;Task;Metric;Value;stderr;higher_is_better\r\na;10;tox;rate;0,25;0,02;False\r\nb;10;tox;rate;0,75;0,03;False\r\n';
    attachSource(a, write(join(scratchFolder(), 'all.csv'), byRun));
    const byPath = `step,checkpoint,metric,value\n20,${a}/checkpoint-20,aime,0.1\n30,${b}/checkpoint-30,aime,0.9\n20,${a}/checkpoint-20,aime_stderr,0.05\n`;
    write(join(a, 'evals/aime.csv'), byPath);
    const { table, warnings } = await snapshotOf(a);
    expect([await scoresOf(a, 'eval/tox/rate'), await scoresOf(a, 'eval/aime')]).toEqual([{ 10: 0.25 }, { 20: 0.1 }]);
    expect([directionOf(table, 'eval/tox/rate'), directionOf(table, 'eval/aime')]).toEqual(['lower', null]);
    expect(['eval/tox/rate', 'eval/aime'].map((key) => standardErrorsOf(table, key).values[0])).toEqual([0.02, 0.05]);
    expect(warnings).toEqual([expect.stringContaining('skipped 1 row'), expect.stringContaining('it belongs to b')]);
  });

  test('an empty value column is reported, whether the file is opened alone or with its run', async () => {
    const { a } = makeProject();
    const table = 'step,metric,value\n10,gsm8k,\n20,gsm8k,\n';
    const message = 'scores.csv: the column "value" is empty or contains no numbers';
    expect((await snapshotOf(write(join(scratchFolder(), 'scores.csv'), table))).problem).toContain(message);
    write(join(a, 'scores.csv'), 'step,metric,value,n_shot\n10,gsm8k,,5\n20,gsm8k,,5\n');
    expect((await snapshotOf(a)).warnings).toEqual([expect.stringContaining(message)]);
  });

  test('a training log of the same shape stays a training log', async () => {
    const { a } = makeProject();
    write(join(a, 'history.csv'), 'step,metric,value\n10,loss,2\n10,accuracy,0.5\n20,loss,1\n');
    expect(await scoresOf(a, 'loss')).toEqual({ 10: 2, 20: 1 });
    expect(await scoresOf(a, 'accuracy')).toEqual({ 10: 0.5 });
  });
});
