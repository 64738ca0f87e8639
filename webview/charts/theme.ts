export interface ChartTheme {
  text: string;
  grid: string;
  font: string;
  colour(name: string): string;
}

/** A canvas cannot use CSS variables, so they are resolved here. */
export function readTheme(): ChartTheme {
  const style = getComputedStyle(document.body);
  const variable = (name: string): string => style.getPropertyValue(name).trim();
  return {
    text: style.color,
    grid: 'rgba(128, 128, 128, 0.22)',
    font: style.fontFamily,
    colour: (name) => variable(name) || style.color,
  };
}

/** VS Code rewrites the root element's style when the theme changes. */
export function onThemeChange(redraw: () => void): void {
  new MutationObserver(redraw).observe(document.documentElement, { attributeFilter: ['style'] });
}
