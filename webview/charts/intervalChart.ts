import { Chart, type ChartConfiguration, type ChartDataset, type LegendItem, type Plugin } from 'chart.js';
import type { Interval } from '../../src/base/statistics';
import { element } from '../dom';
import { applyTheme, onThemeChange, type ChartTheme } from './theme';

export interface ChartPoint {
  /** A step, or one of the chart's categories. */
  x: number | string;
  y: number;
  interval: Interval | null;
  tooltip: string[];
}

export interface ChartSeries {
  label: string;
  /** The name of a CSS variable. */
  colour: string;
  /** Dashed and hollow, so that series differ without colour too. */
  secondary: boolean;
  points: ChartPoint[];
  /** A thin line behind the others, without marks. */
  context?: boolean;
  rightAxis?: boolean;
}

export interface IntervalChartData {
  kind: 'line' | 'bar';
  /** Whether several series have a bar in the same category. */
  sideBySide?: boolean;
  /** Null where x is numeric. */
  categories: string[] | null;
  xTitle: string;
  yTitle: string;
  /** The title of the right axis, which is "reward" by default. */
  rightTitle?: string;
  logScale: boolean;
  /** Lets a linear axis leave zero out. */
  closeUp?: boolean;
  series: ChartSeries[];
  /** Checkpoints that have no value because they could not be scored. */
  failures?: { x: ChartPoint['x']; reason: string }[];
  description: string;
}

const WHISKER_HALF_WIDTH = 5;
const FAILURE_COLOUR = '--vscode-errorForeground';

/** A tooltip on a canvas does not wrap, so long text is broken at spaces, and a long path anywhere. */
function wrapped(text: string): string[] {
  return (text.match(/.{1,56}(?:\s|$)|\S{56}/gu) ?? []).map((line) => line.trim());
}

/** Failures are crosses on the x axis. Their own hidden y axis keeps them from affecting the scale. */
function failureDataset({ failures = [] }: IntervalChartData, theme: ChartTheme): ChartDataset<'line', ChartPoint[]>[] {
  if (failures.length === 0) return [];
  const data = failures.map(({ x, reason }) => ({ x, y: 0, interval: null, tooltip: wrapped(reason) }));
  return [
    {
      label: 'could not be scored',
      yAxisID: 'failures',
      data,
      showLine: false,
      clip: false,
      pointStyle: 'crossRot',
      pointRadius: 8,
      pointHoverRadius: 9,
      borderWidth: 2.5,
      pointHoverBorderWidth: 2.5,
      borderColor: theme.colour(FAILURE_COLOUR),
    },
  ];
}

/** Draws a dashed line up from each failure's cross, so that the cross is not read as a value of zero. */
function failureLines({ series, failures }: IntervalChartData, theme: ChartTheme): Plugin {
  const draw = (chart: Chart): void => {
    if (!failures || !chart.isDatasetVisible(series.length)) return;
    const { ctx: pen, chartArea } = chart;
    pen.save();
    pen.beginPath();
    for (const { x } of chart.getDatasetMeta(series.length).data) {
      pen.moveTo(x, chartArea.top);
      pen.lineTo(x, chartArea.bottom);
    }
    pen.setLineDash([4, 4]);
    pen.strokeStyle = theme.colour(FAILURE_COLOUR);
    pen.stroke();
    pen.restore();
  };
  return { id: 'failures', beforeDatasetsDraw: draw };
}

/** Draws the intervals as a band along each line, or as whiskers on bars. */
function intervals({ kind, series }: IntervalChartData, theme: ChartTheme): Plugin {
  const draw = (chart: Chart): void => {
    const { ctx: pen, scales, chartArea } = chart;
    // On a log scale an interval that reaches zero runs off the bottom.
    const pixel = (value: number): number =>
      Math.min(chartArea.bottom, scales.y.getPixelForValue(value) || chartArea.bottom);
    pen.save();
    pen.lineWidth = 1.5;
    series.forEach(({ points, colour }, index) => {
      if (!chart.isDatasetVisible(index)) return;
      const spans = points.flatMap(({ interval }, at) =>
        interval ? [{ x: chart.getDatasetMeta(index).data[at].x, ends: [interval.low, interval.high].map(pixel) }] : [],
      );
      pen.beginPath();
      if (kind === 'line' && spans.length > 1 && spans.length === points.length) {
        for (const { x, ends } of spans) pen.lineTo(x, ends[1]);
        for (const { x, ends } of spans.toReversed()) pen.lineTo(x, ends[0]);
        pen.fillStyle = `color-mix(in srgb, ${theme.colour(colour)} ${theme.isHighContrast ? 35 : 20}%, transparent)`;
        return pen.fill();
      }
      for (const { x, ends } of spans) {
        pen.moveTo(x, ends[0]);
        pen.lineTo(x, ends[1]);
        for (const y of ends) {
          pen.moveTo(x - WHISKER_HALF_WIDTH, y);
          pen.lineTo(x + WHISKER_HALF_WIDTH, y);
        }
      }
      pen.strokeStyle = kind === 'bar' ? theme.text : theme.colour(colour);
      pen.stroke();
    });
    pen.restore();
  };
  return { id: 'intervals', [kind === 'bar' ? 'afterDatasetsDraw' : 'beforeDatasetsDraw']: draw };
}

/** Every entry has the same width: a piece of its line, or a box for bars. One series needs no legend. */
function legendOf({ kind, series, failures }: IntervalChartData): object {
  const generateLabels = (chart: Chart<'line'>): LegendItem[] =>
    Chart.defaults.plugins.legend.labels.generateLabels(chart).map((item, index) => {
      const { borderDash, borderWidth } = chart.data.datasets[index];
      return index < series.length
        ? { ...item, pointStyle: 'line', lineDash: borderDash as number[], lineWidth: Number(borderWidth) }
        : item;
    });
  const labels =
    kind === 'bar'
      ? { boxWidth: 12, boxHeight: 12 }
      : { usePointStyle: true, pointStyleWidth: 18, boxHeight: 7, generateLabels };
  return { display: series.length > 1 || failures !== undefined, labels };
}

export type OnPick = (x: ChartPoint['x']) => void;

function configuration(
  data: IntervalChartData,
  theme: ChartTheme,
  onPick?: OnPick,
): ChartConfiguration<'line' | 'bar', ChartPoint[]> {
  const { kind, categories, logScale, series } = data;
  const ends = series
    .filter(({ rightAxis }) => !rightAxis)
    .flatMap(({ points }) => points.flatMap(({ y, interval }) => [y, interval?.low ?? y, interval?.high ?? y]))
    .filter((value) => Number.isFinite(value) && (!logScale || value > 0));
  const [least, most] = [Math.min(...ends), Math.max(...ends)];
  const axis = (text: string): object => ({ title: { display: text !== '', text }, grid: { color: theme.grid } });
  const datasets = series.map(({ label, colour, secondary, points, context, rightAxis }) => ({
    yAxisID: rightAxis ? 'right' : 'y',
    label,
    data: points,
    borderColor: theme.colour(colour),
    backgroundColor: `color-mix(in srgb, ${theme.colour(colour)} ${secondary ? 25 : 80}%, transparent)`,
    borderWidth: context ? 1 : 2,
    borderDash: secondary ? (context ? [2, 2] : [6, 4]) : [],
    pointStyle: secondary ? 'rect' : 'circle',
    pointRadius: context ? 0 : 4,
    grouped: data.sideBySide ?? false,
    maxBarThickness: 64,
  }));
  return {
    type: kind,
    data: { labels: categories ?? undefined, datasets: [...datasets, ...failureDataset(data, theme)] },
    plugins: [intervals(data, theme), failureLines(data, theme)],
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: 'nearest', intersect: false },
      onClick(_event, [hit]) {
        const clicked = hit && series[hit.datasetIndex];
        // Picking redraws the chart, so it must wait until the chart has finished handling the click.
        if (clicked && !clicked.context) setTimeout(() => onPick?.(clicked.points[hit.index].x));
      },
      scales: {
        ...(series.some(({ rightAxis }) => rightAxis) && {
          right: {
            type: 'linear',
            position: 'right',
            title: { display: true, text: data.rightTitle ?? 'reward' },
            grid: { display: false },
          },
        }),
        ...(data.failures && { failures: { type: 'linear', axis: 'y', display: false, min: 0, max: 1 } }),
        x: categories
          ? { type: 'category', offset: true, ...axis(data.xTitle) }
          : {
              type: 'linear',
              ticks: { precision: 0 },
              ...axis(data.xTitle),
            },
        y: logScale
          ? {
              type: 'logarithmic',
              suggestedMin: least / 2,
              suggestedMax: most,
              ticks: { maxTicksLimit: 8 },
              ...axis(data.yTitle),
            }
          : {
              type: 'linear',
              beginAtZero: !data.closeUp,
              suggestedMin: least,
              suggestedMax: most,
              ...axis(data.yTitle),
            },
      },
      plugins: {
        legend: legendOf(data),
        tooltip: { callbacks: { label: ({ raw }) => (raw as ChartPoint).tooltip } },
      },
    },
  };
}

/** Means with their intervals, as lines over steps or as bars. */
export class IntervalChart {
  private readonly canvas = element('canvas', { role: 'img' });
  readonly element = element('div', { class: 'chart' }, this.canvas);
  private chart: { destroy(): void } | undefined;
  private redraw: (() => void) | undefined;

  constructor() {
    onThemeChange(() => this.redraw?.());
  }

  draw(data: IntervalChartData, onPick?: OnPick): void {
    const theme = applyTheme();
    this.redraw = () => this.draw(data, onPick);
    this.canvas.ariaLabel = data.description;
    this.chart?.destroy();
    this.chart = new Chart(this.canvas, configuration(data, theme, onPick));
  }
}
