// Sets each checkpoint's score against its KL, finds the one to keep, and sets the runs against each other.
import { countOf, shortList } from '../../base/format';
import { mean } from '../../base/statistics';
import { MEASURE_LABELS, truncatedLabel } from '../../results/kl/labels';
import { canBeKept, frontierOf, overlaps, ranked, signOf } from '../choice/ranking';
import { runDifferencesOf, scoreGapOf, seedGroupsOf } from '../choice/runAgainstRun';
import { exactKl, resultsOf, runKlOf, samplesOf, type RunKl } from '../choice/runKl';
import type { SampledKl, SampledKls } from '../choice/sampledKl';
import { scoreAt, Scores, type Score } from '../choice/scores';
import { batchStepOf } from '../loggedBeside';
import type { ComputedKl } from '../runData';
import { combine, filtered, valueAt, type Points } from '../series/series';
import type { AlignedRuns } from './alignedRuns';
import type { Candidate, Checkpoint, TradeOff, TradeOffPoint } from './tradeOffView';

const MOST_POINTS = 60;
const MOST_NAMED = 5;

/** Averages a long run's steps in stretches, since single steps would form a cloud of points. */
function pointsOf(kl: Points, score: Points, checkpoints: Set<number>): TradeOffPoint[] {
  const usable = filtered(
    combine(kl, score, (a, b) => a + b),
    Number.isFinite,
  );
  const [kls, scores] = [kl, score].map((points) => combine(usable, points, (_, value) => value).values);
  const size = Math.ceil(usable.steps.length / MOST_POINTS);
  const points: TradeOffPoint[] = [];
  for (let start = 0; start < usable.steps.length; start += size) {
    const end = Math.min(usable.steps.length, start + size);
    const [meanKl, meanScore] = [kls, scores].map((values) => mean([...values.subarray(start, end)]));
    const step = usable.steps[end - 1];
    points.push({
      step,
      kl: meanKl,
      score: meanScore,
      steps: end - start,
      isCheckpoint: size === 1 && checkpoints.has(step),
    });
  }
  // The chart plots √KL, and a logged estimate of KL can be negative.
  return points.filter((point) => point.kl >= 0);
}

/** An exact KL and an eval score are of the step's own weights, and a logged KL and a reward of the next step's batch. */
function curveOf({ source, kl }: RunKl, score: Points, isOfBatch: boolean, steps: number[]): TradeOffPoint[] {
  const ofWeights = (logged: Points, at: Points['steps']): Points => ({
    steps: at,
    values: Float64Array.from(at, (step) => valueAt(logged, batchStepOf(logged, step)) ?? NaN),
  });
  if (source !== 'logged') return pointsOf(kl, isOfBatch ? ofWeights(score, kl.steps) : score, new Set(steps));
  return isOfBatch
    ? pointsOf(kl, score, new Set(steps.map((step) => batchStepOf(kl, step))))
    : pointsOf(ofWeights(kl, score.steps), score, new Set(steps));
}

/** The checkpoints on disk, and those of which only a result is left, in step order. */
function namesByStep({ runs }: AlignedRuns, run: number, results: ComputedKl | undefined): Map<number, string> {
  const all = [...runs[run].checkpoints, ...(results?.checkpoints ?? [])].sort((a, b) => a.step - b.step);
  return new Map(all.map(({ step, name }) => [step, name]));
}

function checkpointsOf(
  comparison: AlignedRuns,
  run: number,
  { source, kl, results }: RunKl & { results: ComputedKl | undefined },
  score: Score,
  sampled: SampledKls | undefined,
): Checkpoint[] {
  const { options } = comparison;
  const [rewards, evalScores] = ['reward', 'evalScore'].map((metric) => comparison.points(metric, run));
  const at = (points: Points, step: number): number | null => [valueAt(points, step)].find(Number.isFinite) ?? null;
  return Array.from(namesByStep(comparison, run, results), ([step, name]) => {
    const saved = results?.checkpoints.find((each) => each.step === step);
    const [onTask, offTask] = [
      exactKl(saved, 'on-task', options, sampled),
      exactKl(saved, 'off-task', options, sampled),
    ];
    const [exact, means] = options.klRole === 'on-task' ? [onTask, saved?.kl] : [offTask, saved?.offTaskKl];
    const loggedStep = batchStepOf(source === 'logged' ? kl : rewards, step);
    const [value, reward] = [at(kl, source === 'logged' ? loggedStep : step), at(rewards, loggedStep)];
    const scored = scoreAt(score, run, step);
    return {
      ...{ run, name, step, kl: value, reward, evalScore: at(evalScores, step), loggedStep },
      truncated: source === 'computed' ? truncatedLabel(means ?? {}) : '',
      withinBudget: options.klBudget === null || (value !== null && value <= options.klBudget),
      exists: comparison.runs[run].checkpoints.some((checkpoint) => checkpoint.step === step),
      klInterval: source === 'computed' ? (exact?.interval ?? null) : null,
      score: score.id === 'reward' ? reward : (scored?.mean ?? null),
      scoreInterval: scored?.interval ?? null,
      ...{ onTask, offTask, ratio: samplesOf(saved, sampled)?.ratio ?? null, result: saved?.key ?? null },
      ...{ isOnFrontier: false, overlapsBest: false, scoreGap: null },
    };
  });
}

const listed = (names: string[]): string => shortList(names, MOST_NAMED);

/** What may make the ranking unfair. */
function cautionsOf({ names, options }: AlignedRuns, kls: RunKl[], byRun: Checkpoint[][], score: Score): string[] {
  const runsWithout = (field: 'kl' | 'score'): string[] =>
    names.filter((_, run) => byRun[run].length > 0 && byRun[run].every((each) => each[field] === null));
  const [unscored, unmeasured] = [runsWithout('score'), runsWithout('kl')];
  const formulas = [...new Set(kls.flatMap(({ formula }) => formula ?? []))];
  return [
    new Set(kls.flatMap(({ source }) => source ?? [])).size > 1 &&
      'Exact KL on your sets and a trainer’s estimate on its rollouts are different measures. Compute KL for all runs to make them comparable.',
    formulas.length > 1 &&
      `The runs log their KL in different ways (${listed(formulas)}). Compute KL for all runs to make them comparable.`,
    unscored.length > 0 &&
      byRun.flat().some((each) => each.score !== null) &&
      `No checkpoint of ${listed(unscored)} has this score (${score.label}), so none of them can be chosen.`,
    unmeasured.length > 0 &&
      options.klBudget !== null &&
      `No checkpoint of ${listed(unmeasured)} has a KL to compare with the budget, so none of them can be chosen.`,
    options.score !== null &&
      options.score !== score.id &&
      !score.keys.includes(options.score) &&
      `No run has the score "${options.score}", so the checkpoints are ranked by ${score.label}.`,
    score.better === null &&
      options.better === null &&
      `RunLens does not know whether a higher or a lower ${score.label} is better, so it assumes that higher is better.`,
  ].filter((note) => note !== false);
}

function remarksOf({ options }: AlignedRuns, all: Checkpoint[], score: Score, samples: SampledKl[]): string[] {
  const withoutKl = all.filter(({ kl }) => kl === null).length;
  const unranked = all.filter((each) => each.score === null).length;
  const prompts = new Set(samples.map((each) => each.prompts));
  return [
    options.formula !== 'kl' && samples.length > 0 && `${MEASURE_LABELS[options.formula].name}: ${samples[0].note}`,
    score.id.endsWith('-mean') && `The ${score.label} averages ${score.keys.join(', ')} with equal weights.`,
    all.some(({ step, loggedStep, kl }) => loggedStep > step && (kl !== null || score.isOfBatch)) &&
      'Checkpoint N is shown with the reward and KL logged at step N + 1, because its weights generated that batch. If that step was not logged, step N is used.',
    withoutKl > 0 &&
      `Left out${options.klBudget === null ? ' of the frontier' : ''}: ${countOf(withoutKl, 'checkpoint')} with no KL at exactly that step.`,
    unranked > 0 && `Not ranked: ${countOf(unranked, 'checkpoint')} with no ${score.label} at exactly that step.`,
    (prompts.has(null) || prompts.size > 1) &&
      'Not all checkpoints were scored on the same prompts. Where they were not, a difference is unpaired and its interval is wider.',
  ].filter((note) => note !== false);
}

/** Without `sampled`, it knows only KL(checkpoint ‖ reference), and has no ratios and no differences between runs. */
export function tradeOffOf(comparison: AlignedRuns, sampled?: SampledKls): TradeOff {
  const { options } = comparison;
  const results = resultsOf(comparison);
  const steps = results.map((own, run) => [...namesByStep(comparison, run, own).keys()]);
  const scores = new Scores(comparison, results);
  const score = (options.score !== null && scores.find(options.score)) || scores.byDefault(steps);
  const better = options.better ?? score.better ?? 'higher';
  const kls = results.map((own, run) => ({ ...runKlOf(comparison, run, own, sampled), results: own }));
  const byRun = kls.map((kl, run) => checkpointsOf(comparison, run, kl, score, sampled));

  const all = ranked(byRun.flat(), better);
  const candidates = all.filter((each): each is Candidate => each.kl !== null);
  const keep = all.find(canBeKept) ?? null;
  for (const checkpoint of frontierOf(all, better)) checkpoint.isOnFrontier = true;
  for (const each of all) each.overlapsBest = keep !== null && each !== keep && canBeKept(each) && overlaps(each, keep);

  const samples = new Map(
    all.flatMap((checkpoint) => {
      const saved = results[checkpoint.run]?.checkpoints.find(({ step }) => step === checkpoint.step);
      const found = samplesOf(saved, sampled);
      return found ? [[checkpoint, found] as const] : [];
    }),
  );
  for (const rival of all.filter(({ overlapsBest }) => overlapsBest))
    rival.scoreGap = keep && scoreGapOf(rival, keep, samples, score);
  const gain = keep ? signOf(better) * (Number(keep.score) - (score.start(keep.run) ?? NaN)) : NaN;
  const cautions = [
    ...(gain <= 0 ? [`Even the best checkpoint’s ${score.label} is no better than before training.`] : []),
    ...cautionsOf(comparison, kls, byRun, score),
    ...scores.cautionsOn(score),
    ...[...(sampled?.values() ?? [])].filter((each) => typeof each === 'string'),
  ];
  const offered = scores.offered.some(({ id }) => id === score.id) ? scores.offered : [...scores.offered, score];
  return {
    ...{ per: options.per, formula: options.formula, budget: options.klBudget, klRole: options.klRole },
    setup: results.find(Boolean)?.setup ?? null,
    score: { id: score.id, label: score.label, better },
    scores: offered.map(({ id, label, better }) => ({ id, label, better })),
    runs: kls.map((kl, run) => ({
      source: kl.source,
      note: kl.note,
      reward: curveOf(kl, comparison.points('reward', run), true, steps[run]),
      evalScore: curveOf(kl, comparison.points('evalScore', run), false, steps[run]),
      score: curveOf(kl, score.points(run), score.isOfBatch, steps[run]),
      startScore: [score.start(run)].find(Number.isFinite) ?? null,
    })),
    rankedBy: score.id === 'reward' ? 'reward' : score.id === 'eval' ? 'evalScore' : 'score',
    candidates,
    withoutKl: all.filter(({ kl }) => kl === null),
    best: candidates.find(canBeKept) ?? null,
    keep,
    groups: seedGroupsOf(comparison, byRun),
    differences: sampled ? runDifferencesOf(comparison, byRun, samples, score, signOf(better)) : null,
    cautions,
    notes: [...cautions, ...remarksOf(comparison, all, score, [...samples.values()])],
  };
}
