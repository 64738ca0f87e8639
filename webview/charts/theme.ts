import { Chart } from 'chart.js';

export interface ChartTheme {
  text: string;
  grid: string;
  colour(name: string): string;
}

/** A canvas cannot use CSS variables, so they are resolved here, for the charts made from now on. */
export function applyTheme(): ChartTheme {
  const style = getComputedStyle(document.body);
  const variable = (name: string): string => style.getPropertyValue(name).trim();
  Chart.defaults.color = style.color;
  Chart.defaults.font.family = style.fontFamily;
  return {
    text: style.color,
    grid: 'rgba(128, 128, 128, 0.22)',

    colour: (name) => variable(name) || style.color,
  };
}

/** VS Code rewrites the root element's style when the theme changes. */
export function onThemeChange(redraw: () => void): void {
  new MutationObserver(redraw).observe(document.documentElement, { attributeFilter: ['style'] });
}
