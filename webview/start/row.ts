import { withoutFlags } from '../../src/base/errors';
import { element, setText, type Child } from '../dom';

/** A labelled line of the screen. */
export function row(label: string, ...content: Child[]): HTMLElement {
  return element(
    'div',
    { class: 'row', role: 'group', 'aria-label': label },
    element('div', { class: 'label', 'aria-hidden': 'true' }, label),
    element('div', { class: 'content' }, ...content),
  );
}

export function line(...children: Child[]): HTMLElement {
  return element('div', { class: 'line' }, ...children);
}

export interface Remark {
  element: HTMLElement;
  show(text: string | undefined): void;
}

/** A text beside a field, which takes no room while it is empty. */
export function remark(kind: 'quiet' | 'origin' | 'warning' | 'problem'): Remark {
  const shown = element('div', { class: `remark ${kind}`, hidden: '', ...(kind === 'problem' && { role: 'alert' }) });
  return {
    element: shown,
    show(text = '') {
      shown.hidden = text === '';
      setText(shown, withoutFlags(text));
    },
  };
}

export const CHANGED = 'changed here';
