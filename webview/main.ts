import { countOf } from '../src/protocol/labels';
import { decodeInView, type Encoded, type Tab, type ToView } from '../src/protocol/view';
import { ask, coalesced } from './compare/ask';
import { CompareViews } from './compare/compareViews';
import { element, setText } from './dom';
import { KlPage } from './kl/klPage';
import { remember, send, state } from './state';
import './style.css';
import './table/table.css';
import './compare/compare.css';
import { tabs, type TabPage } from './ui/tabs';
import { MetricsPage } from './views/metricsPage';

const title = element('h1');
const shared = new CompareViews();

function showTabs(pages: TabPage<Tab>[]): ReturnType<typeof tabs<Tab>> {
  const shown = tabs(pages, (tab) => {
    remember({ tab });
    shared.update();
    // Settings and results saved by the CLI change with no word from the host.
    if (shared.model.view) shared.model.refreshSoon();
  });
  document.body.append(element('header', {}, title, shown.list), shared.bar, ...pages.map(({ content }) => content));
  shown.show(pages.some(({ id }) => id === state.tab) ? state.tab : pages[0].id);
  shared.model.onChange(() => {
    const alerts = shared.model.view?.runs.flatMap((run) => run.alerts).length ?? 0;
    shown.setBadge('charts', alerts > 0 ? countOf(alerts, 'alert') : '');
  });
  return shown;
}

function runPage(): (message: ToView) => void {
  const kl = new KlPage();
  const metrics = new MetricsPage({
    requestWindow: (request) => send({ type: 'window', request }),
    export: () => send({ type: 'export', branch: state.table.branch }),
  });
  const pages = showTabs([
    { id: 'kl', label: 'KL vs reference', content: kl.element },
    { id: 'metrics', label: 'Metrics', content: metrics.element },
    ...shared.views,
  ]);
  return (message) => {
    switch (message.type) {
      case 'run':
        title.textContent = message.name;
        // A lone log has no checkpoints to score.
        pages.setHidden('kl', !message.isFolder);
        metrics.model.configure(message.globs, message.choices);
        return remember({ run: message.path });
      case 'kl':
        return kl.show(message.view);
      case 'overview':
        kl.logsChanged();
        return metrics.model.receiveOverview(message.overview);
      case 'window':
        return metrics.model.receiveWindow(message.window);
      case 'show':
        return pages.show(message.tab);
    }
  };
}

function comparePage(): (message: ToView) => void {
  const { model } = shared;
  const table: MetricsPage = new MetricsPage({
    requestWindow: (request) =>
      void ask('window', request)
        .catch(() => null)
        .then((window) => table.model.receiveWindow(window)),
    colourOf: (run) => model.colourOf(run),
  });
  const update = coalesced(async () => table.model.receiveOverview(await ask('table', null)), model.fail);
  shared.views.splice(1, 0, { id: 'metrics', label: 'Table', content: table.element, hasOptions: true, update });
  showTabs(shared.views);
  return (message) => {
    if (message.type === 'runs') setText(title, countOf(message.paths.length, 'run'));
    if (message.type === 'columns') table.model.configure(message.globs, message.choices);
  };
}

const receive = document.body.dataset.page === 'compare' ? comparePage() : runPage();
window.addEventListener('message', ({ data }: MessageEvent<Encoded | undefined>) => {
  if (typeof data !== 'string' && typeof data?.text !== 'string') return;
  const message = decodeInView(data);
  receive(message);
  shared.receive(message);
});
send({ type: 'ready', selection: state.selection });
