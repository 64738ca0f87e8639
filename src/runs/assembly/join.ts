// Decides which members make one run, from the strongest evidence to the weakest.
import { basename, dirname, join } from 'node:path';
import { groupBy } from '../../base/lists';
import { isInside } from '../../files/folders';
import { isFolder, realPathOf, statOf } from '../../files/read';
import { logFilesOf } from '../discovery/runLogFiles';
import { splitExperiments } from './experiments';
import { isEvaluation, isTracker, type Member } from './members';
import { savingFolderOf, startOf } from './places';
import { foldersUpFrom, isEventFile, kindOfFolder, type PartKind } from './survey';
import { unitsOf, type Group, type Unit } from './units';

export const IN_ITS_FOLDER = "It is in the run's folder.";
export const OWN_FOLDER = "It is the run's own folder.";
export const OWN_LOG = "It is the run's own log.";
const HOLDS_OUTPUT: PartKind[] = ['checkpoints', 'output'];

const nameOf = ({ path }: Member): string => basename(path);

/** One spelling for each output folder. One that exists nowhere is the same folder only within one project. */
function keyOf(member: Member, folder: string): string {
  if (statOf(folder)) return realPathOf(folder);
  const start = startOf(member);
  return isInside(start, folder) ? folder : `${start}\0${folder}`;
}

/** The one value that all have, leaving out those that have none. */
function agreed<T>(values: (T | undefined)[]): T | undefined {
  const distinct = new Set(values.filter((value) => value !== undefined));
  return distinct.size === 1 ? [...distinct][0] : undefined;
}

interface Statement {
  unit: Unit;
  /** The member that makes it. */
  by: Member;
  folder: string;
  reason: string;
}

/** The output folder of a unit, by its own word. */
function statementOf(unit: Unit): Statement | undefined {
  const { top, members } = unit;
  if (HOLDS_OUTPUT.includes(top.kind)) {
    const folder = savingFolderOf(top.path);
    return { unit, by: top, folder, reason: folder === top.path ? OWN_FOLDER : "It contains this run's checkpoints." };
  }
  const by = members.find(({ output }) => output);
  if (!by?.output || !agreed(members.map(({ output }) => output?.folder))) return undefined;
  // A copy of a folder of logs still names the original.
  const isCopy = top.kind === 'logs' && by.output.folder !== top.path && kindOfFolder(by.output.folder) === 'logs';
  return isCopy ? undefined : { unit, by, ...by.output };
}

/**
 * A name such as "out" shows little if there is no such folder, so unnamed launches that do not resume are then kept
 * apart. A log and a tracker may still be of one launch.
 */
function traitsOf({ by, folder }: Statement): Record<string, string> {
  const { traits, name } = by.evidence;
  if (name !== undefined || by.resumesOwn || statOf(folder)) return traits;
  const [launch] = [by, ...by.peers].map(({ path }) => path).sort();
  return { ...traits, [isEventFile(by.path) ? 'tensorboard' : by.kind]: launch };
}

/** verl names its TensorBoard folder, its metrics file and its checkpoint folder after the project and experiment. */
function verlFolderOf({ path, kind }: Member): string | undefined {
  const [project, above] = [basename(dirname(path)), dirname(dirname(path))];
  if (kind === 'tensorboard' && basename(above) === 'tensorboard_log')
    return join(dirname(above), 'checkpoints', project, basename(path));
  if (kind !== 'log' || !path.endsWith('.jsonl')) return undefined;
  return join(startOf({ path: dirname(path) }), 'checkpoints', project, basename(path, '.jsonl'));
}

class Joiner {
  readonly groups: Group[] = [];
  private readonly byFolder = new Map<string, Group>();

  constructor(private readonly units: Unit[]) {}

  /** Units that name one output folder are one run, unless their settings show several experiments. */
  joinByOutput(): void {
    const statements = this.units.flatMap((unit) => statementOf(unit) ?? []);
    const holders = groupBy(
      this.units.filter(({ top }) => HOLDS_OUTPUT.includes(top.kind) && top.output && !statOf(top.output.folder)),
      ({ top }) => top.output && keyOf(top, top.output.folder),
    );
    for (const statement of statements) {
      const { unit, by, folder } = statement;
      if (HOLDS_OUTPUT.includes(unit.top.kind)) continue;
      // A folder that was renamed still has its old name in its own settings, and its own log names its W&B run.
      const isKept = (each: Unit): boolean => HOLDS_OUTPUT.includes(each.top.kind) && isTracker(unit.top);
      const holder = agreed(unit.writers.filter(isKept)) ?? agreed(holders.get(keyOf(by, folder)) ?? []);
      if (holder) statement.folder = savingFolderOf(holder.top.path);
      else if (!statOf(folder) && unit.top.kind === 'log')
        statement.folder =
          agreed(unit.wrote.map(({ top }) => (isTracker(top) ? top.output?.folder : undefined))) ?? folder;
    }
    for (const [key, same] of groupBy(statements, ({ by, folder }) => keyOf(by, folder))) {
      // A second folder of checkpoints, such as SkyRL's exports, goes with the launch that wrote it.
      const [{ unit }] = same;
      if (same.length > 1 || unit.top.kind !== 'checkpoints' || unit.writers.length === 0) this.joinClaims(key, same);
    }
  }

  /** An output folder that has no checkpoint yet is the run's, with what lies in it, unless other runs are there. */
  joinContents(): void {
    const contents = groupBy(
      this.units.flatMap((unit) => foldersUpFrom(unit.top.path).map((folder) => ({ unit, folder }))),
      ({ folder }) => folder,
    );
    for (const group of this.groups) {
      const { output, reasons } = group;
      if (output === undefined || !isFolder(output)) continue;
      const members = [...reasons.keys()];
      const holder = members.find(
        ({ path, kind }) => HOLDS_OUTPUT.includes(kind) && realPathOf(path) === realPathOf(output),
      );
      const inner = contents.get(output)?.map(({ unit }) => unit) ?? [];
      const isProject = members.some(({ evidence }) => /^\.\/?$/.test(evidence.output?.path ?? ''));
      if (holder) group.folder = holder.path;
      else if (!isProject && inner.every((unit) => (unit.group ?? group) === group)) {
        group.folder = output;
        const logs = logFilesOf(output);
        const isOwn = ({ top }: Unit): boolean => top.path === output || logs.some((log) => isInside(top.path, log));
        for (const unit of inner) if (!unit.group && isOwn(unit)) this.add(unit, group, IN_ITS_FOLDER);
      }
    }
  }

  private joinClaims(key: string, statements: Statement[]): void {
    const hasCheckpoints = statements.some(({ unit }) => unit.top.kind === 'checkpoints');
    const isSaved = ({ unit }: Statement): boolean => HOLDS_OUTPUT.includes(unit.top.kind);
    const { own, others } = splitExperiments(
      key,
      statements.map((statement) => ({
        owner: statement,
        traits: traitsOf(statement),
        resumes: hasCheckpoints ? statement.by.resumesOwn : false,
        isSaved: isSaved(statement),
      })),
    );
    const group = this.newGroup(statements[0].folder);
    this.byFolder.set(key, group);
    for (const { unit, reason } of [...own, ...statements.filter(isSaved)]) this.add(unit, group, reason);
    for (const experiment of others) {
      const other = this.newGroup();
      for (const { unit } of experiment)
        this.add(unit, other, "It has the same output folder, name and settings as the run's other sources.");
    }
  }

  /** A unit joins the run of those that it is tied to, if they all are of one run. */
  spread(): void {
    for (let hasGrown = true; hasGrown;) {
      hasGrown = false;
      // Logs and trackers come first, so that a folder which two runs write to is seen to be of neither.
      for (const unit of this.units)
        if (!unit.group && !this.isOnlyWritten(unit)) hasGrown = this.follow(unit) || hasGrown;
    }
  }

  /** What says nothing itself, such as a TensorBoard folder, goes with the launches that wrote it. */
  joinWritten(): void {
    for (const unit of this.units) {
      if (unit.group) continue;
      const folder = verlFolderOf(unit.top);
      const named = folder && this.byFolder.get(keyOf(unit.top, folder));
      if (unit.writers.length > 0) this.follow(unit);
      else if (named) this.add(unit, named, "verl names it after this run's project and experiment.");
    }
  }

  /** Starts a run for each of these units that has none, together with its peers. */
  startRuns(isChosen: (unit: Unit) => boolean): void {
    for (const unit of this.units) {
      if (unit.group || !isChosen(unit)) continue;
      const group = this.newGroup();
      this.add(unit, group, unit.top.kind === 'log' ? OWN_LOG : OWN_FOLDER);
      for (const peer of unit.peers) if (!peer.group && !peer.top.isShared) this.add(peer, group, peerReason(unit));
    }
  }

  isOnlyWritten(unit: Unit): boolean {
    return !isTracker(unit.top) && (unit.writers.length > 0 || verlFolderOf(unit.top) !== undefined);
  }

  private follow(unit: Unit): boolean {
    if (unit.top.isShared) return false;
    const trackers = unit.wrote.filter(({ top }) => isTracker(top));
    const givers = (list: Unit[]): Unit[] => list.filter(({ top }) => !isEvaluation(top) && !top.isShared);
    const tied = [...trackers, ...givers(unit.writers), ...unit.peers];
    const group = agreed(tied.map((each) => each.group));
    // A job that wrote several W&B runs is of one run only if all of them are.
    if (!group || (trackers.length > 1 && trackers.some((each) => !each.group))) return false;
    const other = tied.find((each) => each.group === group) ?? tied[0];
    const reason = trackers.includes(other)
      ? `It names this run's W&B folder ${nameOf(other.top)}.`
      : unit.peers.includes(other)
        ? peerReason(other)
        : `It was written by the launch logged in ${nameOf(other.top)}.`;
    this.add(unit, group, reason);
    return true;
  }

  private newGroup(output?: string): Group {
    const group = { output, reasons: new Map<Member, string>() };
    this.groups.push(group);
    return group;
  }

  private add(unit: Unit, group: Group, reason: string): void {
    unit.group = group;
    const inner = reason === OWN_FOLDER || reason === IN_ITS_FOLDER ? IN_ITS_FOLDER : `It is in ${nameOf(unit.top)}.`;
    for (const member of unit.members) group.reasons.set(member, member === unit.top ? reason : inner);
  }
}

function peerReason({ top }: Unit): string {
  if (top.kind === 'wandb') return `It has the same W&B run id as ${nameOf(top)}.`;
  return top.path.endsWith('.log')
    ? `Its name and that of ${nameOf(top)} indicate a launch and its resume.`
    : `It was written by the same job as ${nameOf(top)}.`;
}

export function joinMembers(members: Member[]): Group[] {
  const joiner = new Joiner(unitsOf(members));
  joiner.joinByOutput();
  joiner.joinContents();
  joiner.spread();
  joiner.startRuns(({ top }) => isTracker(top));
  joiner.spread();
  joiner.startRuns((unit) => !joiner.isOnlyWritten(unit));
  joiner.joinWritten();
  joiner.startRuns(() => true);
  return joiner.groups.filter(({ reasons }) => reasons.size > 0);
}
