import { element, setText } from '../dom';

export interface TabPage<T extends string> {
  id: T;
  label: string;
  content: HTMLElement;
}

/** Our own, since the toolkit's panels cannot give a page the remaining height to scroll in. */
export function tabs<T extends string>(
  pages: TabPage<T>[],
  onShow: (id: T) => void,
): {
  list: HTMLElement;
  show(id: T): void;
  setHidden(id: T, hidden: boolean): void;
  setBadge(id: T, text: string): void;
} {
  const show = (id: T): void => {
    pages.forEach((page, index) => {
      page.content.hidden = page.id !== id;
      buttons[index].ariaSelected = String(page.id === id);
      buttons[index].tabIndex = page.id === id ? 0 : -1;
    });
    onShow(id);
  };
  const buttons = pages.map((page, index) => {
    page.content.role = 'tabpanel';
    page.content.ariaLabel = page.label;
    const tab = element('button', { role: 'tab' }, page.label, element('span', { class: 'tab-badge', hidden: '' }));
    tab.addEventListener('click', () => show(page.id));
    tab.addEventListener('keydown', ({ key }) => {
      if (key !== 'ArrowLeft' && key !== 'ArrowRight') return;
      let next = index;
      do next = (next + pages.length + (key === 'ArrowLeft' ? -1 : 1)) % pages.length;
      while (buttons[next].hidden);
      show(pages[next].id);
      buttons[next].focus();
    });
    return tab;
  });
  const buttonOf = (id: T): HTMLElement => buttons[pages.findIndex((page) => page.id === id)];
  return {
    list: element('div', { role: 'tablist' }, ...buttons),
    show,
    setHidden: (id, hidden) => void (buttonOf(id).hidden = hidden),
    setBadge(id, text) {
      const badge = buttonOf(id).lastElementChild as HTMLElement;
      badge.hidden = text === '';
      setText(badge, text);
    },
  };
}
