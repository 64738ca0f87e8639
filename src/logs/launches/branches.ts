import { agreeAt, divergence, shareKeys, type Divergence } from './divergence';
import type { Launch } from './launch';
import { certainOrder, orderByLocalTime, orderByName, orderOfVersions, versionOf, type Version } from './order';
import { cutAheadOfReplay } from './replays';

/** File times this close together come from a copy, and give no order. */
const SAME_MOMENT_MS = 2000;

/** A choice between launches that their logs do not settle. */
interface Doubt {
  chosen: Launch;
  other: Launch;
  step: number;
  reason: string;
}

const isLiveAt = ({ first, last, staleFrom }: Launch, step: number): boolean =>
  first <= step && step <= last && step < staleFrom;

const largest = ({ members }: Version, measure: (launch: Launch) => number): number =>
  Math.max(...members.map(measure));

function breakTie(versions: Version[]): { chosen: Version; reason: string } {
  const written = (version: Version): number => largest(version, ({ source }) => source.modified);
  const newest = Math.max(...versions.map(written));
  const tied = versions.filter((version) => newest - written(version) < SAME_MOMENT_MS);
  if (tied.length === 1)
    return { chosen: tied[0], reason: 'it was modified more recently, although copying files can change that' };
  const reach = (version: Version): number => largest(version, ({ last }) => last);
  const chosen = tied.reduce((best, version) => (reach(version) >= reach(best) ? version : best));
  return { chosen, reason: 'no other log reaches a later step' };
}

/** One printed row that differs, in the middle of a launch, is more likely damage than a resume. */
function isDamage({ from, steps }: Divergence, pair: Launch[]): boolean {
  // A resume at other steps may have just one step in common with the launch before it.
  if (!divergence(pair[0], pair[1], from)) return false;
  const startsThere = ({ first, source }: Launch): boolean =>
    first === from || source.history.abandoned.some(({ lines }) => lines.steps[0] === from);
  return steps === 1 && pair.some(({ source }) => source.exactness === 'printed') && !pair.some(startsThere);
}

/** Follows launches that share metrics from their first step to their last, and cuts off each branch that was left. */
class Lineage {
  readonly doubts: Doubt[] = [];

  constructor(private readonly launches: Launch[]) {}

  follow(): void {
    let open: Launch[] = [];
    for (const launch of this.launches.toSorted((first, second) => first.first - second.first)) {
      if (launch.staleFrom <= launch.first) continue;
      const earlier = open.filter(({ first, staleFrom }) => first < staleFrom);
      open = earlier.filter(({ last, staleFrom }) => last >= launch.first && staleFrom > launch.first);
      if (open.length === 0) open = this.bridge(earlier, launch);
      for (const other of open) this.compare(other, launch);
      // The launches before an abandoned one remain the tip that the next is compared with.
      if (launch.staleFrom > launch.first) open.push(launch);
      else open = earlier;
    }
  }

  private compare(earlier: Launch, later: Launch): void {
    const until = Math.min(earlier.staleFrom, later.staleFrom);
    if (until <= later.first) return;
    const split = divergence(earlier, later, until);
    if (!split) this.interleave(earlier, later);
    else if (split.steps > 0 && !isDamage(split, [earlier, later])) this.settle(split.from, earlier, later);
  }

  /** Sorts the launches that have a row at this step by their values there. */
  private versionsAt(step: number, seeds: Launch[]): Version[] {
    const groups = seeds.map((seed) => [seed]);
    for (const launch of this.launches) {
      if (seeds.includes(launch) || !isLiveAt(launch, step)) continue;
      const verdicts = groups.map(([leader]) => agreeAt(leader, launch, step));
      const match = verdicts.indexOf(true);
      // A log with few metrics may fit several versions, and then speaks for none.
      if (match >= 0 && match === verdicts.lastIndexOf(true)) groups[match].push(launch);
      else if (match < 0 && verdicts.every((verdict) => verdict === false)) groups.push([launch]);
    }
    return groups.map((members) => versionOf(members, step));
  }

  /** Keeps the latest of all the versions of a step. */
  private settle(step: number, ...pair: Launch[]): void {
    const versions = this.versionsAt(step, pair);
    let unbeaten: Version[] = [];
    for (const version of versions) {
      const orders = unbeaten.map((other) => orderOfVersions(version, other, this.launches));
      unbeaten = unbeaten.filter((_, index) => orders[index] <= 0);
      if (orders.every((order) => order >= 0)) unbeaten.push(version);
    }
    const chosen = this.choose(unbeaten.length > 0 ? unbeaten : versions, step);
    for (const version of versions) if (version !== chosen) this.cut(version, chosen);
  }

  private choose(versions: Version[], step: number): Version {
    if (versions.length === 1) return versions[0];
    const { chosen, reason } = breakTie(versions);
    const other = versions[Number(versions[0] === chosen)];
    this.doubts.push({ chosen: chosen.members[0], other: other.members[0], step, reason });
    return chosen;
  }

  private cut(earlier: Version, later: Version): void {
    const { step } = earlier;
    const resumed = later.members.find(({ first, resumedAfter }) => first === step && resumedAfter !== undefined);
    const from = Math.min(step, (resumed?.resumedAfter ?? Infinity) + 1);
    for (const launch of earlier.members) {
      // A log that rejoins the later launch only had a damaged row here.
      const rejoins = later.members.some((other) => divergence(launch, other)?.steps === 0);
      if (rejoins) continue;
      // A resume at other steps takes over at its first row, and not at the first step that both have.
      const starts = later.members.map((other) =>
        other.first > launch.first && !divergence(launch, other, step) ? other.first : step,
      );
      launch.staleFrom = Math.min(launch.staleFrom, from, Math.max(...starts));
    }
  }

  /** A resume between two logged steps leaves rows at other steps than the first launch's, so no values can be compared. */
  private interleave(earlier: Launch, later: Launch): void {
    if (later.first === earlier.first || !shareKeys(earlier, later)) return;
    const before = earlier.stepBefore(later.first) ?? NaN;
    const next = earlier.layer.lines.steps.find((step) => step >= later.first) ?? Infinity;
    // The later log may hold just the rows that the earlier one lacks.
    if (next > later.last && next - before > earlier.interval) return;
    const [ours, theirs] = [versionOf([later], later.first), versionOf([earlier], before)];
    const certain = certainOrder(ours, theirs);
    const isAlike = later.source.format === earlier.source.format && later.isOfTraining;
    if (certain < 0) {
      if (isAlike) later.staleFrom = later.first;
      return;
    }
    // Two logs of one launch take turns, whereas a resume comes after the rows that it replaces.
    const [start, passed] = [later.dateAt(later.first), earlier.dateAt(next)];
    if (start?.clock === 'utc' && passed?.clock === 'utc' && start.seconds < passed.seconds) return;
    const startsMidway = before > earlier.first;
    const likely = orderByLocalTime(ours, theirs) || orderByName(ours, theirs) || Number(startsMidway);
    if (certain > 0 || later.resumedAfter !== undefined || (isAlike && likely > 0))
      earlier.staleFrom = Math.min(earlier.staleFrom, later.first, (later.resumedAfter ?? Infinity) + 1);
  }

  /**
   * `next` starts beyond all that is kept so far. It is abandoned if training has since gone back below it.
   * Returns the abandoned launches that turn out to lead to it.
   */
  private bridge(earlier: Launch[], next: Launch): Launch[] {
    const tip = earlier
      .filter((launch) => launch.last < launch.staleFrom && shareKeys(launch, next))
      .reduce<Launch | undefined>((best, launch) => (best && best.last >= launch.last ? best : launch), undefined);
    if (!tip || tip.path.unrotated === next.path.unrotated) return [];
    const joinsUp = (launch: Launch): boolean =>
      launch.last + Math.max(launch.interval, next.interval) >= next.first || next.resumedAfter === launch.last;
    const [[below], [above]] = [this.versionsAt(tip.last, [tip]), this.versionsAt(next.first, [next])];
    const rivals = this.launches.filter(
      (launch) => launch.first < next.first && launch.staleFrom < next.first && joinsUp(launch),
    );
    const parents = joinsUp(tip) ? [] : rivals;
    // If only the tip leads to it, an earlier local time is more likely another time zone.
    const order =
      certainOrder(below, above) || (joinsUp(tip) && rivals.length === 0 ? 0 : orderByLocalTime(below, above));
    const replaced = parents.filter(({ staleFrom }) => staleFrom <= tip.last);
    // With no evidence, a launch goes the way of its parent if that has already lost to the tip.
    const isAbandoned =
      order === 0 && parents.length > 0
        ? replaced.length === 0 || this.choose([below, above], tip.last) === below
        : order > 0;
    if (!isAbandoned) return this.restore(replaced, next);
    for (const launch of above.members) launch.staleFrom = Math.min(launch.staleFrom, next.first);
    return [];
  }

  /** Training returned to a branch that it had left, so the launches in between are the abandoned ones. */
  private restore(parents: Launch[], next: Launch): Launch[] {
    const step = parents.at(0)?.stepBefore(next.first);
    if (step === undefined || parents.some((parent) => agreeAt(parents[0], parent, step) === false)) return [];
    const fork = Math.min(...parents.map(({ staleFrom }) => staleFrom));
    // Without the rows that lead to the parents, the table would have a hole where it now has values.
    if (parents.every(({ first }) => first > fork)) return [];
    for (const launch of this.launches) {
      if (parents.includes(launch)) launch.staleFrom = Infinity;
      else if (launch.first < next.first && launch.last >= fork) launch.staleFrom = Math.min(launch.staleFrom, fork);
    }
    return parents;
  }
}

/** Groups the launches that have metrics in common. MLflow writes thousands of files that have none. */
function familiesOf(launches: Launch[]): Launch[][] {
  const parents = new Map<Launch, Launch>();
  const rootOf = (launch: Launch): Launch => {
    let root = launch;
    for (let parent = parents.get(root); parent; parent = parents.get(root)) root = parent;
    return root;
  };
  const firstWithKey = new Map<string, Launch>();
  for (const launch of launches) {
    for (const key of launch.keys) {
      const [ours, theirs] = [rootOf(launch), rootOf(firstWithKey.get(key) ?? launch)];
      if (ours !== theirs) parents.set(ours, theirs);
      if (!firstWithKey.has(key)) firstWithKey.set(key, launch);
    }
  }
  const families = new Map<Launch, Launch[]>();
  for (const launch of launches) {
    const root = rootOf(launch);
    (families.get(root) ?? families.set(root, []).get(root))?.push(launch);
  }
  return [...families.values()];
}

/** Sets `staleFrom` on every launch that a later one replaced. Returns a warning for each order that had to be guessed. */
export function cutAbandoned(launches: Launch[]): string[] {
  return familiesOf(launches).flatMap((family) => {
    const lineage = new Lineage(family);
    lineage.follow();
    cutAheadOfReplay(family);
    return lineage.doubts
      .filter(({ chosen, other, step }) =>
        [chosen, other].some(({ first, staleFrom }) => staleFrom > Math.max(step, first)),
      )
      .map(
        ({ chosen, other, step, reason }) =>
          `${chosen.source.file} and ${other.source.file} are from different launches, and nothing in them shows which ` +
          `came later. At step ${step} the table uses the first of these logs, because ${reason}. If that is wrong, open the other log by itself.`,
      );
  });
}
