import { decodeInView, type Tab } from '../src/protocol/view';
import { element } from './dom';
import { remember, send, state } from './state';
import './style.css';
import './table/table.css';
import { tabs } from './ui/tabs';
import { KlPage } from './views/klPage';
import { MetricsPage } from './views/metricsPage';

const title = element('h1');
const kl = new KlPage();
const metrics = new MetricsPage();
const pages = tabs<Tab>(
  [
    { id: 'kl', label: 'KL vs reference', content: kl.element },
    { id: 'metrics', label: 'Metrics', content: metrics.element },
  ],
  (tab) => remember({ tab }),
);
document.body.append(element('header', {}, title, pages.list), kl.element, metrics.element);
pages.show(state.tab);

window.addEventListener('message', ({ data }: MessageEvent<unknown>) => {
  if (typeof data !== 'string') return;
  const message = decodeInView(data);
  switch (message.type) {
    case 'run':
      title.textContent = message.name;
      // A lone log has no checkpoints to score.
      pages.list.hidden = !message.isFolder;
      metrics.model.configure(message.globs, message.choices);
      return remember({ run: message.path });
    case 'kl':
      return kl.show(message.view);
    case 'overview':
      return metrics.model.receiveOverview(message.overview);
    case 'window':
      return metrics.model.receiveWindow(message.window);
    case 'show':
      return pages.show(message.tab);
  }
});
send({ type: 'ready', selection: state.selection });
