import type { Child } from '../dom';

/** Redraws a part of the page only when its content has changed, so that live updates leave focus and clicks alone. */
export class Section {
  private shown = '';

  constructor(readonly element: HTMLElement) {}

  show(content: unknown, draw: () => Child[]): void {
    if (JSON.stringify(content) !== this.shown) this.element.replaceChildren(...draw());
    this.shown = JSON.stringify(content);
  }
}
