import { inputError } from '../../../base/errors';
import { keepRecent, sumOf } from '../../../base/lists';
import type { Shortening } from '../../../metrics/rollouts/excerpt';
import type {
  RolloutGroup,
  RolloutQuery,
  RolloutRequest,
  RolloutSelection,
  StepPage,
  StepSummary,
  WholeResponse,
} from '../../../metrics/rollouts/view';
import { selectGroups, type RewardRules, type ScoredGroup } from './groups';
import { Matcher } from './matcher';
import { paced, stampOf, type DumpPart, type Work } from './parts';
import { scanPart, type ScannedPart } from './scan';
import { fetchRows, idOf, withTexts } from './texts';

const ON_THE_PAGE: Shortening = { width: 400, keepsStart: true };
const MOST_STEPS_KEPT = 4;
/** Texts are fetched for as many groups as have about this many characters. */
const CHARACTERS_AT_ONCE = 2 ** 24;
const CHARACTERS_OF_FIELDS = 500;

/** One step of a dump, as plain data that can be sent to a thread. */
export interface StepSource {
  /** Its file, or its folder of files. */
  place: string;
  parts: DumpPart[];
  rules: RewardRules;
}

/** The questions that take a pass over a step's files. The editor has a thread answer them. */
export interface StepReading {
  page(step: StepSource, request: RolloutRequest, signal?: AbortSignal): Promise<StepPage>;
  summary(step: StepSource, query: RolloutQuery, signal?: AbortSignal): Promise<StepSummary>;
  response(step: StepSource, query: RolloutQuery & { id: string }, signal?: AbortSignal): Promise<WholeResponse>;
}

export class StepReader implements StepReading {
  /** The scans of the steps last shown, the latest last. Each part is under its stamp. */
  private readonly scans = new Map<string, Map<string, ScannedPart>>();
  /** A live run's page asks again at every new row. */
  private latest: { key: string; page: StepPage } | undefined;

  async page(step: StepSource, request: RolloutRequest, signal?: AbortSignal): Promise<StepPage> {
    const key = JSON.stringify([step.parts.map(stampOf), step.rules, request]);
    if (this.latest?.key === key) return this.latest.page;
    const { summary, groups } = selectGroups(await paced(this.scan(step, request, true), signal), step.rules, request);
    const first = request.first < groups.length ? request.first : 0;
    const shown = await paced(withTexts(groups.slice(first, first + request.count), ON_THE_PAGE), signal);
    return (this.latest = { key, page: { ...summary, first, groups: shown } }).page;
  }

  async summary(step: StepSource, query: RolloutQuery, signal?: AbortSignal): Promise<StepSummary> {
    const parts = await paced(this.scan(step, query, false), signal);
    return selectGroups(parts, step.rules, { ...query, filter: 'all' }).summary;
  }

  async response(step: StepSource, query: RolloutQuery & { id: string }, signal?: AbortSignal): Promise<WholeResponse> {
    const parts = await paced(this.scan(step, query, true), signal);
    const rows = parts.flatMap((part) => part.rows).filter((row) => idOf(row) === query.id);
    const found: WholeResponse[] = [];
    await paced(
      fetchRows(rows, (_, content) => found.push(content)),
      signal,
    );
    if (found.length === 0)
      throw inputError(step.place, 'this dump no longer contains this response', 'Open the step again');
    return found[0];
  }

  /** All the groups of a selection, of which only a few are in memory at a time. */
  async stream(
    step: StepSource,
    selection: RolloutSelection & { limit?: number; shortening?: Shortening },
    signal?: AbortSignal,
  ): Promise<{ summary: StepSummary; groups: AsyncGenerator<RolloutGroup> }> {
    const { limit, shortening } = selection;
    const parts = await paced(this.scan(step, selection, false), signal);
    const { summary, groups } = selectGroups(parts, step.rules, selection);
    const sizeOf = ({ responses }: ScoredGroup): number =>
      sumOf(responses, ({ row }) => Math.min(row.length, shortening?.width ?? Infinity) + CHARACTERS_OF_FIELDS);
    async function* fetched(wanted: ScoredGroup[]): AsyncGenerator<RolloutGroup> {
      for (let [from, until] = [0, 0]; from < wanted.length; from = until) {
        for (let size = 0; until < wanted.length && size < CHARACTERS_AT_ONCE; until++) size += sizeOf(wanted[until]);
        yield* await paced(withTexts(wanted.slice(from, until), shortening), signal);
      }
    }
    return { summary, groups: fetched(groups.slice(0, limit)) };
  }

  /** Only the parts that have changed are read again, since AReaL adds hundreds of files to a step one by one. */
  private *scan({ place, parts }: StepSource, { search, prompt }: RolloutQuery, keeps: boolean): Work<ScannedPart[]> {
    const key = JSON.stringify([place, parts[0]?.line, search ?? null, prompt ?? null]);
    const known = this.scans.get(key);
    const matcher = search ? new Matcher(search) : undefined;
    const scanned: ScannedPart[] = [];
    for (const part of parts) scanned.push(known?.get(stampOf(part)) ?? (yield* scanPart(part, { prompt }, matcher)));
    if (matcher) yield* matcher.finish();
    if (scanned.every(({ rows }) => rows.length === 0))
      throw inputError(
        place,
        'this dump has no row with a completion or an output',
        'If it is still being written, try again',
      );
    if (keeps) keepRecent(this.scans, key, new Map(scanned.map((part) => [part.stamp, part])), MOST_STEPS_KEPT);
    return scanned;
  }
}
