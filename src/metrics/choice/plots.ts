/** The answer's figures as data, which the page draws on a canvas and the report as SVG. */
import { capitalized, formatNumber } from '../../base/format';
import type { Interval } from '../../base/statistics';
import { unitLabel } from '../../results/kl/labels';
import { checkpointName, isSame, klName, scoreTitle } from '../compare/tradeOffText';
import type { Checkpoint, Estimate, TradeOff, TradeOffPoint } from '../compare/tradeOffView';
import { allRanked, frontierOf } from './ranking';
import { scoreOf } from './tables';

/** The ids of the plots that `plotsOf` may give. */
export const AGAINST_KL = ['frontier', 'off-task-on-task', 'reward-kl'] as const;

export interface PlotPoint {
  x: number;
  y: number;
  xInterval?: Interval | null;
  yInterval?: Interval | null;
  /** What it shows, in words. */
  label: string;
  /** Absent for a logged step, which gets a smaller mark. */
  checkpoint?: Checkpoint;
  isBest?: boolean;
}

export interface PlotSeries {
  run: number;
  points: PlotPoint[];
  /** A curve has no marks. Noisy estimates go back and forth, so joining them would be a scribble. */
  shape: 'curve' | 'joined' | 'scattered';
  /** True if its KL is a logged one. */
  isHollow?: boolean;
}

export interface Plot {
  id: string;
  title: string;
  caption: string;
  xTitle: string;
  yTitle: string;
  /** True if x is a KL, which is placed by its square root. */
  isRoot: boolean;
  series: PlotSeries[];
  budget?: number | null;
  /** The corners of a staircase. */
  frontier?: { x: number; y: number }[];
  /** The score before training, if all runs agree on it. */
  start?: number;
}

/** k1 can be negative. */
export const rootOf = (kl: number): number => Math.sign(kl) * Math.sqrt(Math.abs(kl));

/** Round values of KL that lie well apart on a square-root scale. `low` and `high` are the roots at its ends. */
export function rootTicks(low: number, high: number): number[] {
  const reach = Math.max(-low, high);
  const top = Math.floor(Math.log10(reach ** 2));
  const sizes = [0, 1, 2, 3].flatMap((down) =>
    (down === 0 ? [8, 6, 4, 3, 2, 1] : [5, 2, 1]).map((times) => Number(`${times}e${top - down}`)),
  );
  const kept: number[] = [];
  for (const size of sizes.filter((each) => Math.sqrt(each) <= reach))
    if ([0, ...kept].every((other) => Math.abs(Math.sqrt(other) - Math.sqrt(size)) > (high - low) / 7.5))
      kept.push(size);
  const ticks = [...kept.map((size) => -size), 0, ...kept.reverse()];
  return ticks.filter((tick) => rootOf(tick) >= low && rootOf(tick) <= high);
}

/** With many checkpoints, the intervals' bars would hide the marks. */
export function hasBars({ series }: Plot): boolean {
  return series.flatMap(({ points }) => points.filter(({ checkpoint }) => checkpoint)).length <= 60;
}

const isDrawable = ({ x, y }: PlotPoint): boolean => Number.isFinite(x) && Number.isFinite(y);

type Axis = (checkpoint: Checkpoint) => Estimate | null;

/** Each run's checkpoints, in step order. */
export function checkpointPoints(tradeOff: TradeOff, names: string[], xOf: Axis, yOf: Axis): PlotPoint[][] {
  const byRun = tradeOff.runs.map((): PlotPoint[] => []);
  for (const checkpoint of allRanked(tradeOff).sort((a, b) => a.step - b.step)) {
    const [x, y] = [xOf(checkpoint), yOf(checkpoint)];
    if (!x || !y) continue;
    byRun[checkpoint.run].push({
      ...{ x: x.mean, y: y.mean, xInterval: x.interval, yInterval: y.interval, checkpoint },
      label: `${checkpointName(checkpoint, names)}: ${formatNumber(y.mean)} at ${formatNumber(x.mean)}`,
      isBest: isSame(checkpoint, tradeOff.keep),
    });
  }
  return byRun.map((points) => points.filter(isDrawable));
}

/** Leaves out empty series, and gives no plot if none is left. */
export function plotIfAny(plot: Plot): Plot[] {
  const series = plot.series.filter(({ points }) => points.length > 0);
  return series.length > 0 ? [{ ...plot, series }] : [];
}

function againstKl(tradeOff: TradeOff, names: string[], what: 'score' | 'reward'): Plot {
  const { runs, budget, per, klRole } = tradeOff;
  const ofCheckpoints = checkpointPoints(
    tradeOff,
    names,
    ({ kl, klInterval }) => (kl === null ? null : { mean: kl, interval: klInterval }),
    what === 'score' ? scoreOf : ({ reward }) => (reward === null ? null : { mean: reward, interval: null }),
  );
  const ofStep = (run: number, { step, steps, kl, score }: TradeOffPoint): PlotPoint => ({
    x: kl,
    y: score,
    label: `${names[run]}, ${steps > 1 ? `mean of ${steps} rows up to ` : ''}step ${step}: ${formatNumber(score)} at ${formatNumber(kl)}`,
  });
  const series = runs.map(({ source, [what]: logged }, run): PlotSeries => {
    if (source !== 'logged') return { run, points: ofCheckpoints[run], shape: 'joined' };
    const between = logged.filter(({ isCheckpoint }) => !isCheckpoint).map((point) => ofStep(run, point));
    return { run, points: [...between, ...ofCheckpoints[run]], shape: 'scattered', isHollow: true };
  });
  const yTitle = what === 'score' ? scoreTitle(tradeOff.score) : 'Training reward';
  const hasLogged = series.some(({ isHollow, points }) => isHollow && points.length > 0);
  return {
    ...{ id: what === 'score' ? 'frontier' : 'reward-kl', yTitle, isRoot: true, series, budget },
    title: `${yTitle} against ${klName(tradeOff, klRole)}`,
    xTitle: `${capitalized(klName(tradeOff, klRole))}, ${unitLabel(per)} (√ scale)`,
    caption: [
      what === 'score' ? 'The grey staircase is the Pareto frontier: the best score within each KL.' : '',
      tradeOff.keep?.kl == null ? '' : 'The ring marks the checkpoint to keep.',
      hasLogged ? 'Hollow markers use the trainer’s logged KL, and small ones are steps between checkpoints.' : '',
    ]
      .filter(Boolean)
      .join(' '),
  };
}

export function startOf({ runs }: TradeOff): number | undefined {
  const starts = new Set(runs.flatMap(({ startScore }) => startScore ?? []));
  return starts.size === 1 ? [...starts][0] : undefined;
}

export function plotsOf(tradeOff: TradeOff, names: string[]): Plot[] {
  const [onTask, offTask] = [klName(tradeOff, 'on-task'), klName(tradeOff, 'off-task')];
  const frontier = frontierOf(tradeOff.candidates, tradeOff.score.better)
    .map(({ kl, score }) => ({ x: kl, y: Number(score), label: '' }))
    .filter(isDrawable);
  const drift = checkpointPoints(
    tradeOff,
    names,
    (each) => each.onTask,
    (each) => each.offTask,
  );
  return [
    ...plotIfAny({ ...againstKl(tradeOff, names, 'score'), frontier, start: startOf(tradeOff) }),
    ...plotIfAny({
      id: 'off-task-on-task',
      title: `${capitalized(offTask)} against ${onTask}`,
      caption:
        'At the same on-task KL, the lower run has changed less off the task. Lines join a run’s checkpoints in step order, and bars are 95% intervals.',
      xTitle: `${capitalized(onTask)}, ${unitLabel(tradeOff.per)}`,
      yTitle: `${capitalized(offTask)}, ${unitLabel(tradeOff.per)}`,
      isRoot: false,
      series: drift.map((points, run) => ({ run, points, shape: 'joined' })),
    }),
    ...(tradeOff.score.id === 'reward' ? [] : plotIfAny(againstKl(tradeOff, names, 'reward'))),
  ];
}
