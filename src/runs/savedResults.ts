/** A run's saved results, checked against its logs and its weights, and what to tell the user of those in doubt. */
import { countOf, GIB, shortList } from '../base/format';
import { contentOf } from '../files/content';
import type { ResultKind } from '../results/result';
import { staleLabel } from '../results/view';
import { loadSetups, type Setup, type Setups } from '../store/setups';
import type { LoggedValues } from '../store/standing';
import { RunLog } from './live/runLog';

/** A command that only reads results hashes at most this much, so that it stays quick after a large run is copied. */
const MOST_CONFIRMED_BYTES = 2 * GIB;
const MOST_NAMED = 5;

export async function readLoggedValues(run: string): Promise<RunLog['snapshot']['table']> {
  const log = new RunLog(run, { patterns: [] });
  await log.poll(true);
  return log.snapshot.table;
}

/** Hashes the weights that were copied or touched since they were scored. False if there were none within the limit. */
export async function confirmWeights(
  setups: Pick<Setup, 'results'>[],
  mostBytes = MOST_CONFIRMED_BYTES,
): Promise<boolean> {
  const unconfirmed = setups.flatMap(({ results }) => results.flatMap((result) => result.unconfirmed));
  let bytes = 0;
  const files = [...new Map(unconfirmed.map(({ file, size }) => [file, size]))].filter(
    ([, size]) => (bytes += size) <= mostBytes,
  );
  const outcomes = await Promise.allSettled(files.map(([file]) => contentOf(file)));
  return outcomes.some(({ status }) => status === 'fulfilled');
}

export async function readSetups<Kind extends ResultKind>(
  run: string,
  kind: Kind,
  { log, mostBytes }: { log?: LoggedValues; mostBytes?: number } = {},
): Promise<Setups<Kind>> {
  const saved = loadSetups(run, kind, log);
  if (saved.setups.length === 0) return saved;
  await confirmWeights(saved.setups, mostBytes);
  return loadSetups(run, kind, log ?? (await readLoggedValues(run)));
}

function listed(results: { name: string }[]): string {
  return shortList([...new Set(results.map(({ name }) => name))], MOST_NAMED);
}

/** Says which results are left out. One whose checkpoint has a newer result needs no mention. */
function staleNotes({ results, stale }: Pick<Setup, 'results' | 'stale'>): string[] {
  const missed = stale.filter(({ path, step }) => !results.some((each) => each.path === path && each.step === step));
  return (['overwritten', 'earlier-training'] as const).flatMap((cause) => {
    const some = missed.filter((each) => each.stale === cause);
    return some.length > 0 ? [`Not showing ${listed(some)}: ${staleLabel(cause)}.`] : [];
  });
}

export function doubtsOf({ results }: Pick<Setup, 'results'>): string[] {
  const doubts = results.flatMap(({ doubt }) => doubt ?? []);
  const more = doubts.length > 1 ? ` The same applies to ${countOf(doubts.length - 1, 'other checkpoint')}.` : '';
  return doubts.slice(0, 1).map((doubt) => doubt + more);
}

/** The notes on a setup's results that are left out or in doubt. */
export function notesOnResults(setup: Pick<Setup, 'results' | 'stale'>): string[] {
  return [...staleNotes(setup), ...doubtsOf(setup)];
}

/** All that a terminal says of a setup's results. */
export function warningsOf(setup: Pick<Setup, 'results' | 'stale'>): string[] {
  const unconfirmed = setup.results.filter((each) => each.unconfirmed.length > 0);
  const sampled = `The weights of ${listed(unconfirmed)} were copied or touched after scoring, and only a sample of their bytes was checked. A full check is needed only once (runlens setups RUN --verify).`;
  return [...notesOnResults(setup), ...(unconfirmed.length > 0 ? [sampled] : [])];
}
