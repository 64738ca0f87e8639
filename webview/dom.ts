import { withoutFlags } from '../src/base/errors';

export type Child = Node | string;

/** Strings become text nodes, so nothing from a user's files is ever parsed as markup. */
export function element<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  attributes: Record<string, string> = {},
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  const created = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) created.setAttribute(name, value);
  created.append(...children);
  return created;
}

export function notices(messages: string[]): HTMLElement[] {
  return [...new Set(messages)].map((message) =>
    element('p', { class: 'notice', role: 'note' }, withoutFlags(message)),
  );
}

/** A button that looks like a link. `shortcut` is the key that does the same in the table. */
export function link(label: string, onClick: () => void, shortcut?: string): HTMLElement {
  const created = element('button', { class: 'link', ...(shortcut && { title: `In the table: ${shortcut}` }) }, label);
  created.addEventListener('click', onClick);
  return created;
}

/** Leaves the node alone if the text is the same, so that a live update keeps the user's selection. */
export function setText(node: HTMLElement, text: string): void {
  if (node.textContent !== text) node.textContent = text;
}

/** Redraws a part of the page only when its content has changed, so that live updates leave focus and clicks alone. */
export class Section {
  private shown = '';

  constructor(readonly element: HTMLElement) {}

  show(content: unknown, draw: () => Child[]): void {
    if (JSON.stringify(content) !== this.shown) this.element.replaceChildren(...draw());
    this.shown = JSON.stringify(content);
  }
}
