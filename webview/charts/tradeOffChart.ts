import { Chart, type Plugin, type Scale, type Tick } from 'chart.js';
import { hasBars, rootOf, rootTicks, type Plot, type PlotPoint } from '../../src/metrics/choice/plots';
import type { Checkpoint } from '../../src/metrics/compare/tradeOffView';
import { element } from '../dom';
import { colourOf, dashOf, type LineStyle } from './palette';
import { pictureOf } from './picture';
import { applyTheme, onThemeChange, type ChartTheme } from './theme';
import { tickLabel } from './ticks';

type Plotted = { x: number; y: number; point: PlotPoint };

/** `styles` has one for each run. */
interface Shown {
  plot: Plot;
  styles: LineStyle[];
}

/** How near a mark, in pixels, a click must be. */
const REACH = 14;

const placeOf = ({ isRoot }: Plot, x: number): number => (isRoot ? rootOf(x) : x);

/** A small tick gets an exponent only if the largest one has one too. */
function labelOf(value: number, largest: number): string {
  return Math.abs(value) < 1e-3 && largest >= 1e-3 ? String(Number(value.toPrecision(6))) : tickLabel(value, 0, []);
}

/** Plots checkpoints against their KL. The area over the budget is shaded, and the one to keep has a ring. */
export class TradeOffChart {
  private readonly canvas = element('canvas', { role: 'img' });
  readonly element = element('div', { class: 'chart' }, this.canvas);
  private drawn: { chart: Chart<'line', Plotted[]>; theme: ChartTheme } | undefined;
  private shown: Shown | undefined;

  /** `open` is called with a checkpoint that is clicked, if it has a saved result. */
  constructor(open: (checkpoint: Checkpoint) => void) {
    onThemeChange(() => {
      this.drawn?.chart.destroy();
      this.drawn = undefined;
      if (this.shown) this.draw(this.shown.plot, this.shown.styles);
    });
    this.canvas.addEventListener('click', (event) => {
      const checkpoint = this.checkpointAt(event);
      if (checkpoint) open(checkpoint);
    });
    this.canvas.addEventListener('mousemove', (event) => {
      this.canvas.style.cursor = this.checkpointAt(event) ? 'pointer' : '';
    });
  }

  draw(plot: Plot, styles: LineStyle[]): void {
    this.shown = { plot, styles };
    const theme = this.drawn?.theme ?? applyTheme();
    const chart = this.drawn?.chart ?? this.create(plot, theme);
    this.drawn = { chart, theme };
    this.canvas.ariaLabel = plot.isRoot ? `${plot.yTitle} against √KL` : plot.title;
    chart.data.datasets = plot.series.map(({ run, points, shape, isHollow }) => {
      const colour = colourOf(styles[run].slot, theme);
      return {
        data: points.map((point) => ({ x: placeOf(plot, point.x), y: point.y, point })),
        borderColor: colour,
        backgroundColor: isHollow ? theme.background : colour,
        borderWidth: 1.5,
        borderDash: dashOf(styles[run].slot),
        showLine: shape !== 'scattered',
        pointStyle: points.map(({ checkpoint }) => (checkpoint ? 'rectRot' : 'circle')),
        pointRadius: points.map(({ checkpoint }) => (checkpoint ? 6 : 2.5)),
        pointHoverRadius: 7,
      };
    });
    const barred = hasBars(plot) ? plot.series.flatMap(({ points }) => points) : [];
    const reaching = (values: (number | undefined)[]): object => {
      const finite = values.filter((value): value is number => Number.isFinite(value));
      return finite.length > 0
        ? { suggestedMin: Math.min(...finite), suggestedMax: Math.max(...finite) }
        : { suggestedMin: undefined, suggestedMax: undefined };
    };
    const { x = {}, y = {} } = chart.config.options?.scales ?? {};
    const isNegative = plot.series.some(({ points }) => points.some((point) => point.x < 0));
    Object.assign(x, reaching(barred.map(({ xInterval }) => placeOf(plot, xInterval?.high ?? NaN))), {
      min: isNegative ? undefined : 0,
      title: { display: true, text: plot.xTitle, color: theme.quiet },
    });
    Object.assign(y, reaching([plot.start, ...barred.flatMap(({ yInterval }) => [yInterval?.low, yInterval?.high])]));
    chart.update('none');
  }

  picture(): string | undefined {
    if (!this.drawn || !this.shown) return undefined;
    const { plot, styles } = this.shown;
    const legend = plot.series.map(({ run }) => styles[run]);
    return pictureOf(this.drawn.chart, this.drawn.theme, plot.title, plot.caption, legend);
  }

  private checkpointAt(event: MouseEvent): Checkpoint | undefined {
    const chart = this.drawn?.chart;
    const [nearest] = chart?.getElementsAtEventForMode(event, 'nearest', { intersect: false, axis: 'xy' }, true) ?? [];
    if (!chart || !nearest) return undefined;
    const { checkpoint } = chart.data.datasets[nearest.datasetIndex].data[nearest.index].point;
    const isNear = Math.hypot(nearest.element.x - event.offsetX, nearest.element.y - event.offsetY) <= REACH;
    return isNear && checkpoint?.result ? checkpoint : undefined;
  }

  /** All that lies behind the marks: the budget, the frontier, the intervals and the ring. */
  private backdrop(theme: ChartTheme): Plugin {
    return {
      id: 'backdrop',
      beforeDatasetsDraw: ({ ctx: pen, scales, chartArea: area }) => {
        if (!this.shown) return;
        const { plot, styles } = this.shown;
        const across = (x: number): number => Math.max(area.left, scales.x.getPixelForValue(placeOf(plot, x)));
        const up = (y: number): number => scales.y.getPixelForValue(y);
        const stroke = (style: string, width: number, ...places: [number, number][]): void => {
          Object.assign(pen, { strokeStyle: style, lineWidth: width }).beginPath();
          for (const place of places) pen.lineTo(...place);
          pen.stroke();
        };
        pen.save();
        Object.assign(pen, { font: `11px ${theme.font}`, textAlign: 'left', lineJoin: 'round' });
        const edge = typeof plot.budget === 'number' ? across(plot.budget) : Infinity;
        if (edge < area.right) {
          pen.fillStyle = 'rgba(128, 128, 128, 0.16)';
          pen.fillRect(edge, area.top, area.right - edge, area.height);
          stroke(theme.quiet, 1, [edge, area.top], [edge, area.bottom]);
          pen.fillStyle = theme.quiet;
          if (area.right - edge > 80) pen.fillText('over budget', edge + 6, area.bottom - 8);
        }
        const stairs = (plot.frontier ?? []).flatMap(({ x, y }, at, all): [number, number][] => [
          [across(x), up(y)],
          [at + 1 < all.length ? across(all[at + 1].x) : area.right, up(y)],
        ]);
        stroke('rgba(128, 128, 128, 0.45)', 4, ...stairs);
        for (const { run, points } of plot.series) {
          const colour = colourOf(styles[run].slot, theme);
          pen.globalAlpha = 0.5;
          for (const { x, y, xInterval, yInterval } of hasBars(plot) ? points : []) {
            if (xInterval) stroke(colour, 1, [across(xInterval.low), up(y)], [across(xInterval.high), up(y)]);
            if (yInterval) stroke(colour, 1, [across(x), up(yInterval.low)], [across(x), up(yInterval.high)]);
          }
          pen.globalAlpha = 1;
          for (const { x, y } of points.filter(({ isBest }) => isBest)) {
            Object.assign(pen, { strokeStyle: theme.text, lineWidth: 1.5 }).beginPath();
            pen.arc(across(x), up(y), 11, 0, 2 * Math.PI);
            pen.stroke();
          }
        }
        if (plot.start !== undefined) {
          pen.setLineDash([2, 3]);
          stroke(theme.quiet, 1, [area.left, up(plot.start)], [area.right, up(plot.start)]);
          pen.fillStyle = theme.quiet;
          pen.fillText('before training', area.left + 6, up(plot.start) - 5);
        }
        pen.restore();
      },
    };
  }

  private create({ isRoot }: Plot, theme: ChartTheme): Chart<'line', Plotted[]> {
    const ticksOf = (valueAt: (place: number) => number): object => ({
      color: theme.quiet,
      maxTicksLimit: 8,
      callback: (place: number, _: number, all: Tick[]) => labelOf(valueAt(place), valueAt(all.at(-1)?.value ?? 0)),
    });
    // The margin around the points must not take an axis below zero, where no KL is.
    const afterDataLimits = (scale: Scale): void => {
      const margin = 0.03 * (scale.max - scale.min);
      [scale.min, scale.max] = [
        scale.min >= 0 ? Math.max(0, scale.min - margin) : scale.min - margin,
        scale.max + margin,
      ];
    };
    const axis = { grid: { color: theme.grid }, afterDataLimits, ticks: ticksOf(Number) };
    // The places are roots, and the labels are the KL itself.
    const ofRoots = {
      afterBuildTicks: (scale: Scale) => {
        scale.ticks = rootTicks(scale.min, scale.max).map((kl) => ({ value: rootOf(kl) }));
      },
      ticks: ticksOf((root) => root * Math.abs(root)),
    };
    return new Chart<'line', Plotted[]>(this.canvas, {
      type: 'line',
      data: { datasets: [] },
      plugins: [this.backdrop(theme)],
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: 'nearest', intersect: false, axis: 'xy' },
        scales: { x: { type: 'linear', ...axis, ...(isRoot && ofRoots) }, y: axis },
        plugins: {
          legend: { display: false },
          tooltip: { callbacks: { title: () => '', label: ({ raw }) => (raw as Plotted).point.label } },
        },
      },
    });
  }
}
