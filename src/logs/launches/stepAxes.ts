// Two logs with the same values at other steps hold one curve, and count its steps in different ways.
import { dirname } from 'node:path';
import { filtered, valueAt, type Points } from '../../metrics/series/series';
import type { Layer } from '../../metrics/table/table';
import { WANDB } from '../formats/wandb';
import type { LogSource } from '../logFile';
import { EXACTNESS } from '../reader';
import { divergence, isClose } from './divergence';
import { Launch, mapLayer } from './launch';

/** Over this many rows and changes of value, a match in the middle of a long log is no coincidence. */
const [ROWS_IN_THE_MIDDLE, TELLING_CHANGES] = [3, 8];
const ROWS_SAMPLED = 32;
const KEYS_COMPARED = 12;
/** A run may have thousands of logs, so each is compared with only a few of each format. */
const GUIDES_OF_A_FORMAT = 2;

interface Log {
  source: LogSource;
  layer: Layer;
}

/** For each of a log's steps, the step that another log gives the same row. */
type StepMap = Map<number, number>;

const curveOf = ({ layer }: Launch, key: string): Points => layer.metrics.get(key) as Points;
const variety = (values: Float64Array): number => new Set(values.subarray(0, ROWS_SAMPLED)).size;

/** A printed value must be the other one rounded, since a smooth curve is close to itself a step later. */
function isSameValue(first: number, second: number, printed: boolean): boolean {
  if (isClose(first, second, false)) return true;
  if (!printed || !isClose(first, second, true)) return false;
  const halfUnit = (value: number): number => {
    const [digits, exponent] = Math.abs(value).toExponential().split('e');
    return 0.5001 * 10 ** (Number(exponent) - Math.max(0, digits.length - 2));
  };
  return Math.abs(first - second) <= Math.max(halfUnit(first), halfUnit(second));
}

/** How often the values change in some rows. */
function changesIn(log: Launch, keys: string[], steps: Points['steps']): number {
  const valuesOf = (key: string): Set<number> =>
    new Set(Array.from(steps).flatMap((step) => valueAt(curveOf(log, key), step) ?? []));
  return keys.reduce((total, key) => total + Math.max(0, valuesOf(key).size - 1), 0);
}

/** A table states the trainer's own count, a saved history may count from 0, and W&B may only count its calls. */
function byTrust(first: Launch, second: Launch): number {
  const rank = ({ source, isInherited }: Launch): number =>
    source.format === WANDB ? EXACTNESS.length : EXACTNESS.indexOf(source.exactness) + Number(isInherited) / 2;
  const rows = ({ layer }: Launch): number => layer.lines.steps.length;
  return rank(first) - rank(second) || first.interval - second.interval || rows(second) - rows(first);
}

/** Finds the rows that two logs have in common, by their values alone. They start at the first row of one of them. */
function matchRows(log: Launch, guide: Launch): StepMap | undefined {
  const keys = [...log.keys]
    .filter((key) => guide.keys.has(key))
    .map((key) => ({ key, variety: variety(curveOf(log, key).values) }))
    .sort((first, second) => second.variety - first.variety)
    .slice(0, KEYS_COMPARED)
    .map(({ key }) => key);
  // Ray leaves NaN out of its event files.
  const [ours, theirs] = [log, guide].map((each) => filtered(curveOf(each, keys[0]), Number.isFinite));
  const printed = [log, guide].some(({ source }) => source.exactness === 'printed');
  const isSameRow = (our: number, their: number): boolean =>
    isSameValue(ours.values[our], theirs.values[their], printed) &&
    keys.every((key) => {
      const first = valueAt(curveOf(log, key), ours.steps[our]);
      const second = valueAt(curveOf(guide, key), theirs.steps[their]);
      return first === undefined || second === undefined || isSameValue(first, second, printed);
    });

  const matchFrom = (our: number, their: number): StepMap | undefined => {
    const most = Math.min(ours.steps.length - our, theirs.steps.length - their);
    let rows = 0;
    while (rows < most && isSameRow(our + rows, their + rows)) rows++;
    if (rows < (our + their === 0 ? 1 : ROWS_IN_THE_MIDDLE)) return undefined;
    const changes = changesIn(log, keys, ours.steps.subarray(our, our + Math.min(rows, ROWS_SAMPLED)));
    const fractions = keys.filter((key) => !Number.isInteger(valueAt(curveOf(log, key), ours.steps[our]) ?? 0));
    const isWhole = our + their === 0 && rows === most && (changes > 0 || (rows === 1 && fractions.length > 1));
    if (!isWhole && changes < TELLING_CHANGES) return undefined;
    return new Map(Array.from({ length: rows }, (_, row) => [ours.steps[our + row], theirs.steps[their + row]]));
  };
  // A flat start would match everywhere.
  const [oursTell, theirsTell] = [
    changesIn(log, keys, ours.steps.subarray(0, ROWS_SAMPLED)) >= TELLING_CHANGES,
    changesIn(guide, keys, theirs.steps.subarray(0, ROWS_SAMPLED)) >= TELLING_CHANGES,
  ];
  let found = matchFrom(0, 0);
  for (let their = 1; oursTell && !found && their < theirs.steps.length; their++) found = matchFrom(0, their);
  for (let our = 1; theirsTell && !found && our < ours.steps.length; our++) found = matchFrom(our, 0);
  return found;
}

/** The difference between the two logs' steps, if it is the same in every row. */
function offsetOf(steps: StepMap): number | undefined {
  const offsets = new Set(Array.from(steps, ([ours, theirs]) => theirs - ours));
  return offsets.size === 1 ? [...offsets][0] : undefined;
}

function otherSteps(log: Launch, guide: Launch): StepMap | undefined {
  const steps = matchRows(log, guide);
  const offset = steps && offsetOf(steps);
  // A launch that goes on counting, but did not load the weights, logs the first launch's values again.
  const isRelaunch = log.source.format === guide.source.format && (log.first > guide.last || guide.first > log.last);
  return offset === 0 || (offset !== undefined && isRelaunch) ? undefined : steps;
}

function moved(layer: Layer, steps: StepMap): Layer {
  const offset = steps.size > 1 ? offsetOf(steps) : undefined;
  const move = (points: Points): Points => {
    const [to, values] = [new Float64Array(points.steps.length), new Float64Array(points.steps.length)];
    let length = 0;
    for (let index = 0; index < to.length; index++) {
      const step = offset === undefined ? steps.get(points.steps[index]) : points.steps[index] + offset;
      if (step === undefined) continue;
      to[length] = step;
      values[length++] = points.values[index];
    }
    return { steps: to.subarray(0, length), values: values.subarray(0, length) };
  };
  return mapLayer(layer, move);
}

/** The logs whose steps the others are held against, by the metrics that they have. */
class Guides {
  private readonly byKey = new Map<string, Launch[]>();

  add(log: Launch): void {
    for (const key of log.keys) {
      const guides = this.byKey.get(key) ?? [];
      const alike = guides.filter(({ source }) => source.format === log.source.format);
      if (alike.length < GUIDES_OF_A_FORMAT) this.byKey.set(key, [...guides, log]);
    }
  }

  of(log: Launch): Launch[] {
    return [...new Set([...log.keys].flatMap((key) => this.byKey.get(key) ?? []))];
  }
}

/** Puts a run's logs on one step axis. A row whose step on that axis is not known is left out, with a warning. */
export function onOneAxis(logs: Log[]): { logs: Log[]; movedSources: Set<LogSource>; warnings: string[] } {
  const wholes = (logs.length > 1 ? logs : [])
    .map(({ source, layer }, index) => new Launch(source, layer, index, undefined, true, true))
    .filter(({ isGuessed, isOfTraining }) => isOfTraining && !isGuessed)
    .sort(byTrust);
  const guides = new Guides();
  const changes = new Map<LogSource, { guide: Launch; steps: StepMap }>();
  const unmatched: Launch[] = [];
  for (const log of wholes) {
    const related = guides.of(log);
    const isOnAxis = related.some((guide) => divergence(guide, log)?.steps === 0);
    for (const guide of isOnAxis ? [] : related) {
      const steps = changes.has(log.source) ? undefined : otherSteps(log, guide);
      if (steps) changes.set(log.source, { guide, steps });
    }
    if (changes.has(log.source)) continue;
    guides.add(log);
    if (!isOnAxis && related.length > 0) unmatched.push(log);
  }

  // Each launch writes an event file of its own, and one that is short or abandoned matches nothing.
  for (const { source } of unmatched) {
    const isSibling = (other: LogSource): boolean =>
      other.format === source.format && dirname(other.file) === dirname(source.file);
    const guide = [...changes].find(([other]) => isSibling(other))?.[1].guide;
    if (guide && guide.source.format !== source.format) changes.set(source, { guide, steps: new Map() });
  }

  const warnings: string[] = [];
  const placed = logs.flatMap((log) => {
    const { source } = log;
    const change = changes.get(source);
    if (!change) return [log];
    const layer = moved(log.layer, change.steps);
    const rows = layer.lines.steps.length;
    const cause = `it counts steps differently from ${change.guide.source.file}`;
    if (rows === 0) warnings.push(`${source.file} is skipped: ${cause}, and too few of its rows match that log.`);
    else if (rows < log.layer.lines.steps.length)
      warnings.push(`${source.file} is partly skipped: ${cause}, so only the rows that are in both logs are used.`);
    return rows > 0 ? [{ source, layer }] : [];
  });
  return { logs: placed, movedSources: new Set(changes.keys()), warnings };
}
