// Draws curves straight from their arrays. As Chart.js datasets, each point would be an object to create and lay out.
import type { Chart, Scale } from 'chart.js';
import { FEW_CURVES, type Coordinates, type Mark, type Path, type Trace } from '../../src/metrics/compare/view';
import { lowerBound } from '../../src/metrics/series/series';
import { colourOf, dashOf } from './palette';
import type { ChartTheme } from './theme';

export interface StyledTrace extends Trace {
  slot: number;
}

type Pen = CanvasRenderingContext2D;
type ToPixel = (value: number) => number;

/** With up to this many points, each gets a dot, since the line between them is not data. */
const FEW_POINTS = 24;
const MOST_DIAMONDS = 30;
/** Values that are not finite count as one stretch if they are no more pixels apart than this. */
const SAME_STRETCH = 10;
const FAINT = 0.35;

/** The returned function gives NaN for a value that the scale cannot show. */
function pixelsOf(scale: Scale, unit: number): ToPixel {
  const position =
    scale.type === 'logarithmic' ? (value: number): number => (value > 0 ? Math.log(value) : NaN) : Number;
  const [start, end] = [scale.getPixelForDecimal(0), scale.getPixelForDecimal(1)];
  const least = position(scale.min);
  const factor = (end - start) / (position(scale.max) - least);
  return (value) => start + (position(value / unit) - least) * factor;
}

/** The raw values or, once they are downsampled, their lowest and highest: a spike is too narrow to see in a band. */
export function rawPaths({ line: { x }, raw, extremes }: Trace): Path[] {
  return raw ? [raw] : extremes.slice(0, 1).flatMap(({ low, high }) => [low, high].map((y) => ({ x, y })));
}

function strokePath(pen: Pen, { x, y }: Path, toX: ToPixel, toY: ToPixel): void {
  pen.beginPath();
  let drawn = 0;
  for (let index = 0; index < x.length; index++) {
    const [left, top] = [toX(x[index]), toY(y[index])];
    if (!Number.isFinite(top)) drawn = 0;
    else if (drawn++ > 0) pen.lineTo(left, top);
    else {
      // A point between two gaps would otherwise be invisible.
      pen.moveTo(left - 0.5, top);
      pen.lineTo(left, top);
    }
  }
  pen.stroke();
}

function fillDots(pen: Pen, { x, y }: Path, toX: ToPixel, toY: ToPixel, radius: number): void {
  for (let index = 0; index < x.length; index++) {
    pen.beginPath();
    pen.arc(toX(x[index]), toY(y[index]), radius, 0, 2 * Math.PI);
    pen.fill();
  }
}

/** The band breaks where `high` is missing. If a log scale cannot show `low`, the band reaches down to `floor`. */
function fillBand(
  pen: Pen,
  x: Coordinates,
  low: Coordinates,
  high: Coordinates,
  toX: ToPixel,
  toY: ToPixel,
  floor: number,
): void {
  pen.beginPath();
  for (let start = 0, end = 0; start < x.length; start = end + 1) {
    for (end = start; end < x.length && Number.isFinite(toY(high[end]));) end++;
    for (let at = start; at < end; at++) pen[at === start ? 'moveTo' : 'lineTo'](toX(x[at]), toY(high[at]));
    for (let at = end - 1; at >= start; at--) pen.lineTo(toX(x[at]), toY(low[at]) || floor);
  }
  pen.fill();
}

/** Interpolates the line's height, in pixels, at the x value `at`. */
function heightAt({ x, y }: Path, at: number, toY: ToPixel): number {
  const after = x.findIndex((value) => value >= at);
  if (x[after] === at) return toY(y[after]);
  const share = (at - x[after - 1]) / (x[after] - x[after - 1]);
  return toY(y[after - 1]) * (1 - share) + toY(y[after]) * share;
}

function polygon(pen: Pen, corners: [number, number][]): void {
  pen.beginPath();
  for (const [left, top] of corners) pen.lineTo(left, top);
  pen.closePath();
}

/** Joins the places of values that are not finite into stretches, from first x to last. */
export function notFiniteStretches({ marks, line, scattered }: Trace, toX: ToPixel): [number, number][] {
  const stretches: [number, number][] = [];
  const places = marks.filter(({ kind }) => kind === 'not-finite').map(({ x }) => x);
  for (const x of places.sort((first, second) => first - second)) {
    const last = stretches.at(-1);
    const hasNoLineSince = (from: number): boolean =>
      !scattered && !line.y.subarray(lowerBound(line.x, from), lowerBound(line.x, x)).some(Number.isFinite);
    if (last && (toX(x) - toX(last[1]) <= SAME_STRETCH || hasNoLineSince(last[1]))) last[1] = x;
    else stretches.push([x, x]);
  }
  return stretches;
}

function drawMarks(
  { ctx: pen, chartArea: area }: Chart,
  trace: StyledTrace,
  toX: ToPixel,
  toY: ToPixel,
  theme: ChartTheme,
): void {
  const colour = colourOf(trace.slot, theme);
  const marks = trace.marks.filter(({ x }) => toX(x) >= area.left - 1 && toX(x) <= area.right + 1);
  const isCrowded = marks.filter(({ kind }) => kind === 'checkpoint').length > MOST_DIAMONDS;
  const upright = (left: number, stroke: string, dash: number[]): void => {
    pen.strokeStyle = stroke;
    pen.setLineDash(dash);
    pen.beginPath();
    pen.moveTo(left, area.top);
    pen.lineTo(left, area.bottom);
    pen.stroke();
    pen.setLineDash([]);
  };
  const painters: Record<Exclude<Mark['kind'], 'not-finite'>, (left: number, x: number) => void> = {
    checkpoint(left, x) {
      const top = isCrowded || trace.scattered ? NaN : heightAt(trace.line, x, toY);
      // Without a line to sit on, a diamond would look like a value, so a tick on the axis is drawn instead.
      if (!Number.isFinite(top)) return pen.fillRect(left - 1, area.bottom - 6, 2, 6);
      pen.strokeStyle = theme.background;
      polygon(pen, [
        [left, top - 5],
        [left + 5, top],
        [left, top + 5],
        [left - 5, top],
      ]);
      pen.fill();
      pen.stroke();
    },
    resume(left) {
      upright(left, colour, [4, 3]);
      pen.fillText('↻', left + 3, area.top + 11);
    },
    alert(left) {
      upright(left, theme.colour('--vscode-editorWarning-foreground'), [2, 3]);
      polygon(pen, [
        [left, area.top],
        [left + 6, area.top + 10],
        [left - 6, area.top + 10],
      ]);
      pen.fill();
      pen.stroke();
    },
  };
  Object.assign(pen, {
    fillStyle: colour,
    lineWidth: 1,
    font: `12px ${theme.font}`,
    textAlign: 'left',
    textBaseline: 'alphabetic',
  });
  for (const { kind, x } of marks) if (kind !== 'not-finite') painters[kind](toX(x), x);
  // A stretch is marked where it starts, and a pale band shows how long it lasts. A line would look like data.
  for (const [from, to] of notFiniteStretches({ ...trace, marks }, toX)) {
    upright(toX(from), theme.colour('--vscode-errorForeground'), []);
    pen.fillText('✕', toX(from) - 5, area.top + 14);
    pen.save();
    Object.assign(pen, { fillStyle: theme.colour('--vscode-errorForeground'), globalAlpha: 0.2 });
    pen.fillRect(toX(from), area.top, toX(to) - toX(from), 18);
    pen.restore();
  }
}

/** The traces' x values are divided by `xUnit`, for example to show seconds on an axis of hours. */
export function drawTraces(chart: Chart, traces: StyledTrace[], theme: ChartTheme, xUnit: number): void {
  const { ctx: pen, chartArea: area, scales } = chart;
  const [toX, toY] = [pixelsOf(scales.x, xUnit), pixelsOf(scales.y, 1)];
  const hairline = 1 / chart.currentDevicePixelRatio;
  const isCrowded = traces.length > FEW_CURVES;
  const paint = ({ slot, scattered, mean }: StyledTrace, path: Path, width: number): void => {
    pen.strokeStyle = pen.fillStyle = colourOf(slot, theme);
    pen.lineWidth = width;
    if (!scattered) strokePath(pen, path, toX, toY);
    if (scattered || (path.x.length <= FEW_POINTS && !mean?.isInterpolated))
      fillDots(pen, path, toX, toY, width > 1 ? 2.2 : 1.6);
  };
  pen.save();
  pen.beginPath();
  pen.rect(area.left - 2, area.top - 2, area.width + 4, area.height + 4);
  pen.clip();
  pen.lineJoin = 'bevel';
  for (const trace of traces) {
    const { line, extremes, spread } = trace;
    const band = (alpha: number, low: Coordinates, high: Coordinates): void => {
      Object.assign(pen, { globalAlpha: alpha, fillStyle: colourOf(trace.slot, theme) });
      fillBand(pen, line.x, low, high, toX, toY, area.bottom);
    };
    if (spread)
      band(
        0.18,
        ...([-1, 1].map((side) => line.y.map((y, at) => y + side * spread[at])) as [Coordinates, Coordinates]),
      );
    else if (!isCrowded) for (const { low, high } of extremes) band(0.3 / (traces.length + 1), low, high);
    pen.globalAlpha = theme.isHighContrast ? 0.45 : isCrowded ? 0.22 : 0.32;
    for (const path of rawPaths(trace)) paint(trace, path, isCrowded ? hairline : 1);
  }
  for (const trace of traces) {
    const complete = trace.n[0] < trace.n[1] ? trace.mean?.complete : null;
    pen.setLineDash(dashOf(trace.slot));
    pen.globalAlpha = complete ? FAINT : 1;
    paint(trace, trace.line, isCrowded ? 1 : 2);
    if (!complete || complete[0] > complete[1]) continue;
    // A mean has its full colour only where all its runs are in it.
    pen.save();
    pen.beginPath();
    pen.rect(toX(complete[0]) - 2, 0, toX(complete[1]) - toX(complete[0]) + 4, chart.height);
    pen.clip();
    pen.globalAlpha = 1;
    paint(trace, trace.line, isCrowded ? 1 : 2);
    pen.restore();
  }
  pen.restore();
  pen.save();
  for (const trace of traces) drawMarks(chart, trace, toX, toY, theme);
  pen.restore();
}
