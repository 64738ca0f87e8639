import {
  BarController,
  BarElement,
  CategoryScale,
  Chart,
  Legend,
  LinearScale,
  LineController,
  LineElement,
  LogarithmicScale,
  PointElement,
  Tooltip,
  type ChartConfiguration,
  type Plugin,
} from 'chart.js';
import type { Interval } from '../../src/metrics/statistics';
import { element } from '../dom';
import { onThemeChange, applyTheme, type ChartTheme } from './theme';

Chart.register(
  BarController,
  BarElement,
  CategoryScale,
  Legend,
  LinearScale,
  LineController,
  LineElement,
  LogarithmicScale,
  PointElement,
  Tooltip,
);

export interface Estimate {
  /** A step, or one of the chart's categories. */
  x: number | string;
  y: number;
  interval: Interval | null;
  tooltip: string[];
}

export interface Series {
  label: string;
  /** A CSS variable. */
  colour: string;
  /** Dashed and hollow, so that series differ without colour too. */
  secondary: boolean;
  points: Estimate[];
}

export interface IntervalChartData {
  kind: 'line' | 'bar';
  /** Null where x is numeric. */
  categories: string[] | null;
  xTitle: string;
  yTitle: string;
  logScale: boolean;
  series: Series[];
  description: string;
}

const WHISKER_HALF_WIDTH = 5;

function whiskers({ kind, series }: IntervalChartData, theme: ChartTheme): Plugin {
  return {
    id: 'whiskers',
    afterDatasetsDraw(chart) {
      const { ctx: pen, scales, chartArea } = chart;
      // On a log scale an interval that reaches zero runs off the bottom.
      const pixel = (value: number): number =>
        Math.min(chartArea.bottom, scales.y.getPixelForValue(value) || chartArea.bottom);
      pen.save();
      pen.lineWidth = 1.5;
      series.forEach(({ points, colour }, index) => {
        if (!chart.isDatasetVisible(index)) return;
        pen.strokeStyle = kind === 'bar' ? theme.text : theme.colour(colour);
        points.forEach(({ interval }, at) => {
          if (!interval) return;
          const { x } = chart.getDatasetMeta(index).data[at];
          pen.beginPath();
          pen.moveTo(x, pixel(interval.low));
          pen.lineTo(x, pixel(interval.high));
          for (const y of [interval.low, interval.high].map(pixel)) {
            pen.moveTo(x - WHISKER_HALF_WIDTH, y);
            pen.lineTo(x + WHISKER_HALF_WIDTH, y);
          }
          pen.stroke();
        });
      });
      pen.restore();
    },
  };
}

function configuration(data: IntervalChartData, theme: ChartTheme): ChartConfiguration<'line' | 'bar', Estimate[]> {
  const { kind, categories, logScale, series } = data;
  const ends = series
    .flatMap(({ points }) => points.flatMap(({ y, interval }) => [y, interval?.low ?? y, interval?.high ?? y]))
    .filter((value) => Number.isFinite(value) && (!logScale || value > 0));
  const [least, most] = [Math.min(...ends), Math.max(...ends)];
  const axis = (text: string): object => ({ title: { display: text !== '', text }, grid: { color: theme.grid } });
  const datasets = series.map(({ label, colour, secondary, points }) => ({
    label,
    data: points,
    borderColor: theme.colour(colour),
    backgroundColor: `color-mix(in srgb, ${theme.colour(colour)} ${secondary ? 25 : 80}%, transparent)`,
    borderWidth: 2,
    borderDash: secondary ? [6, 4] : [],
    pointStyle: secondary ? 'rect' : 'circle',
    pointRadius: 4,
    grouped: false,
    maxBarThickness: 64,
  }));
  return {
    type: kind,
    data: { labels: categories ?? undefined, datasets },
    plugins: [whiskers(data, theme)],
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: 'nearest', intersect: false },
      scales: {
        x: categories
          ? { type: 'category', offset: true, ...axis(data.xTitle) }
          : { type: 'linear', grace: '4%', ticks: { precision: 0 }, ...axis(data.xTitle) },
        y: logScale
          ? {
              type: 'logarithmic',
              suggestedMin: least / 2,
              suggestedMax: most,
              ticks: { maxTicksLimit: 8 },
              ...axis(data.yTitle),
            }
          : { type: 'linear', beginAtZero: true, suggestedMin: least, suggestedMax: most, ...axis(data.yTitle) },
      },
      plugins: {
        legend: { labels: { usePointStyle: true } },
        tooltip: { callbacks: { label: ({ raw }) => (raw as Estimate).tooltip } },
      },
    },
  };
}

/** Means with their intervals, as lines over steps or as bars. */
export class IntervalChart {
  private readonly canvas = element('canvas', { role: 'img' });
  readonly element = element('div', { class: 'chart' }, this.canvas);
  private chart: { destroy(): void } | undefined;
  private data: IntervalChartData | undefined;

  constructor() {
    onThemeChange(() => this.data && this.draw(this.data));
  }

  draw(data: IntervalChartData): void {
    const theme = applyTheme();
    this.data = data;
    this.canvas.ariaLabel = data.description;
    this.chart?.destroy();
    this.chart = new Chart(this.canvas, configuration(data, theme));
  }
}
