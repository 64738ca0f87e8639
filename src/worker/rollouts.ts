import { join } from 'node:path';
import { InputError } from '../base/errors';
import type { RunData } from '../metrics/runData';
import type { Answers } from '../protocol/requests';
import type { RolloutAsker, RolloutQuestions } from '../protocol/rollouts';
import { Histories } from '../runs/rollouts/history';
import type { StepReading } from '../runs/rollouts/reading/stepReader';
import { NO_DUMPS, OpenDump, rolloutView } from '../runs/rollouts/rolloutView';
import { RolloutThread } from './rolloutThread/client';

const READ_HISTORY_FOR_MS = 700;

const thread = new RolloutThread(join(__dirname, 'rolloutWorker.js'));
const histories = new Histories();
/** The questions that are being answered, by their page and name. */
const underWay = new Map<string, AbortController>();

/** Drops the page's earlier question of this name, whose answer nobody would look at. */
async function replacing<Result>(key: string, work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  underWay.get(key)?.abort();
  const controller = new AbortController();
  underWay.set(key, controller);
  try {
    return await work(controller.signal);
  } catch (error) {
    throw controller.signal.aborted ? new InputError('A newer request has replaced this one.') : error;
  } finally {
    if (underWay.get(key) === controller) underWay.delete(key);
  }
}

export function rolloutAnswers(
  paths: string[],
  dataOf: (run: string) => RunData,
  reader: StepReading = thread,
): Answers<RolloutQuestions> {
  const currentOf = ({ run }: RolloutAsker): (() => RunData) => {
    if (!paths.includes(run)) throw new InputError(`${run} is no longer on this page.`);
    return () => dataOf(run);
  };
  const open = async (asker: RolloutAsker, source: string | null): Promise<OpenDump> => {
    const dump = await OpenDump.of(currentOf(asker), source);
    if (!dump) throw new InputError(NO_DUMPS);
    return dump;
  };
  return {
    rollouts: (asker, request) =>
      replacing(`${asker.page} step`, (signal) => rolloutView(currentOf(asker), request, reader, signal)),
    rolloutHistory: (asker, source, query) =>
      replacing(`${asker.page} history`, async (signal) =>
        histories.read(await open(asker, source), query, reader, READ_HISTORY_FOR_MS, signal),
      ),
    async rolloutResponse(asker, source, step, query) {
      const dump = await open(asker, source);
      if (dump.dump.name !== source) throw new InputError(`The run no longer has rollouts in ${source}.`);
      return reader.response(dump.sourceOf(step), query);
    },
  };
}
