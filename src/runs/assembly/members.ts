// Reads each part's evidence, and turns the paths in it into other parts and into an output folder.
import { basename, dirname, isAbsolute, join } from 'node:path';
import { groupBy } from '../../base/lists';
import { stepInName } from '../../checkpoints/layout';
import { ancestorsOf } from '../../checkpoints/locate';
import { isInside } from '../../files/folders';
import { statOf } from '../../files/read';
import { evidenceOf, type Evidence } from './evidence';
import { hydraStartOf, Places, savingFolderOf, startOf } from './places';
import { WANDB_FOLDER, type Part, type Survey } from './survey';

/** The folders of prime-rl's output that are numbered by step. */
const PRIME_STEP_FOLDERS = ['weights', 'checkpoints', 'rollouts', 'broadcasts', 'evals'];
/** As in NeMo-RL's exp_001/wandb/wandb/run-…. */
const DEPTH_OF_LOG_FOLDER = 4;

/** A part, with what its files say. */
export interface Member extends Part {
  evidence: Evidence;
  container?: Member;
  /** The folder on this machine that it names for checkpoints, which need not exist, and how it names it. */
  output?: { folder: string; reason: string };
  /** The parts that its launch wrote as well. */
  wrote: Member[];
  /** Other launches of the same W&B run, or the other stream of the same job. */
  peers: Member[];
  rollouts: string[];
  workingFolder?: string;
  resumesOwn?: boolean;
  /** True for the log of a job that trained several runs. */
  isShared?: boolean;
}

export const isTracker = ({ kind, path }: Member): boolean =>
  kind === 'wandb' || kind === 'mlflow' || path.endsWith('.wandb');

/** True for a script that evaluates or converts a checkpoint, whose other files are not the run's either. */
export function isEvaluation({ evidence: { onlyEvaluates, trains, firstStep, isTrainers } }: Member): boolean {
  return onlyEvaluates || (!trains && firstStep !== undefined && !isTrainers);
}

/** The folder that a launch saves in, by its settings or else by what it printed. All paths are on this machine. */
function outputAmong(stated: string | undefined, saved: string[], resumed: string[], key?: string): Member['output'] {
  const within = saved.filter((folder) => !stated || isInside(stated, folder));
  // ms-swift saves in a folder of its own below the one that its command line names.
  if (stated && (within.length !== 1 || within[0] === stated || savingFolderOf(stated) !== stated))
    return { folder: stated, reason: `Its setting ${key} points to this run's output folder.` };
  if (within.length > 0) return { folder: within[0], reason: "It logs that this run's checkpoints were saved." };
  const reason = "It resumes from one of this run's checkpoints, and names no other output folder.";
  return resumed.length > 0 ? { folder: resumed[0], reason } : undefined;
}

/** Where nothing exists, two spellings of one folder cannot be told from two folders. */
function isOtherFolder(own: string, path: string): boolean {
  return !isInside(own, path) && (basename(path) !== basename(own) || statOf(path) !== undefined);
}

function isCheckpointIn(folder: string, model: string): boolean {
  return ancestorsOf(model).some((each) => each !== folder && isInside(folder, each) && stepInName(each) !== null);
}

function readOutput(member: Member, places: Places): void {
  const { output, savedIn, resumedIn, resumes, outputs, model, trains, isTrainers, startsAfresh } = member.evidence;
  if (isEvaluation(member) || !(trains || isTrainers)) return;
  const locate = (path: string): string => places.locate(member, path);
  const [stated, saved, resumed] = [output && locate(output.path), savedIn.map(locate), resumedIn.map(locate)];
  const found = outputAmong(stated, saved, resumed, output?.key);
  if (!found) return;
  const { folder, reason } = found;
  const named = [...(outputs.length > 1 ? outputs.map(locate) : []), ...(stated || saved.length > 0 ? saved : resumed)];
  member.isShared = named.some((path) => isOtherFolder(stated ?? folder, path));
  const sources = [...resumed, ...(typeof resumes === 'string' ? [locate(resumes)] : [])];
  const isResumed = sources.some((path) => isInside(folder, path));
  // What takes one of the folder's checkpoints for its model evaluates it, or is another run.
  if (member.isShared || (!isResumed && model !== undefined && isCheckpointIn(folder, locate(model)))) return;
  member.output = { folder: savingFolderOf(folder), reason };
  member.resumesOwn = isResumed || (startsAfresh ? false : resumes === true || undefined);
  if (output && !isAbsolute(output.path)) member.workingFolder ??= places.workingFolderOf(member, output.path);
}

function noteMoves(member: Member, places: Places): void {
  const { root } = member.evidence;
  const now = member.kind === 'wandb' ? dirname(dirname(member.path)) : hydraStartOf(member.path);
  if (root && now) places.noteMove(root, now);
  if (member.kind === 'hydra') member.workingFolder = now;
}

/** The folders of steps that OpenRLHF and prime-rl keep within an output folder. */
function stepFoldersIn({ path, kind }: Member): string[] {
  const isPrimes = kind === 'output' && ['logs', 'configs'].some((name) => statOf(join(path, name)));
  const names = isPrimes ? PRIME_STEP_FOLDERS : kind === 'checkpoints' ? ['_actor'] : [];
  return names.map((name) => join(path, name)).filter(statOf);
}

function partsWrittenBy(member: Member, survey: Survey, places: Places): Part[] {
  const named = member.evidence.mentions.flatMap(({ path, holds }) => {
    const place = places.locate(member, path);
    if (!statOf(place)) return [];
    if (holds === 'wandb') places.noteMove(path, place);
    if (holds === 'rollouts') member.rollouts.push(place);
    const parts = holds === 'rollouts' ? [] : survey.partsAt(place, holds === 'logs' ? DEPTH_OF_LOG_FOLDER : 0);
    return parts.filter(({ kind }) => (holds === 'checkpoints') === (kind === 'checkpoints'));
  });
  return [...named, ...stepFoldersIn(member).flatMap((folder) => survey.partsAt(folder, 0))];
}

const wandbIdOf = ({ path, kind }: Member): string | undefined =>
  kind === 'wandb' ? WANDB_FOLDER.exec(basename(path))?.[2] : undefined;

/** Ties a log that prints only the address of a W&B run to that run's folders in the same project. */
function followWandbIds(members: Member[]): void {
  const byId = groupBy(members, wandbIdOf);
  for (const member of members) {
    if (member.wrote.some(({ kind }) => kind === 'wandb')) continue;
    const named = member.evidence.wandbIds.flatMap((id) => byId.get(id) ?? []);
    member.wrote.push(...named.filter((folder) => startOf(folder) === startOf(member)));
  }
}

/** As in train-resume.log, beside train.log. */
const RESUME_LOG = /[-_.]resumed?[-_.]?\d*\.log$/i;

/** Two parts with the same key are peers. */
function peerKeyOf(member: Member): string | undefined {
  const { path, kind } = member;
  if (kind === 'wandb') return join(dirname(path), wandbIdOf(member) ?? '');
  if (kind !== 'log') return undefined;
  return path.endsWith('.log') ? path.replace(RESUME_LOG, '.log') : /^(.*)\.(?:out|err)$/.exec(path)?.[1];
}

/** Parts that the survey did not reach are added where a file names them: an output folder only for a wanted part. */
export function* membersOf(survey: Survey, isWanted: (part: Part) => boolean): Generator<void, Member[]> {
  const places = new Places();
  const members = new Map<string, Member>();
  const memberOf = (part: Part): Member => {
    const known = members.get(part.path);
    if (known) return known;
    const container = part.within && memberOf(part.within);
    const member = { ...part, container, evidence: evidenceOf(part), wrote: [], peers: [], rollouts: [] };
    members.set(part.path, member);
    noteMoves(member, places);
    return member;
  };
  for (const part of survey.parts.values()) {
    memberOf(part);
    yield;
  }
  // A Map's iterator also gives the members that are added on the way.
  for (const member of members.values()) {
    member.wrote = partsWrittenBy(member, survey, places).map(memberOf);
    readOutput(member, places);
    const { output } = member;
    if (output && isWanted(member) && statOf(output.folder)?.isDirectory())
      survey.partsAt(output.folder, 0).map(memberOf);
    if (member.kind === 'wandb' && member.evidence.root) member.workingFolder ??= startOf(member);
    yield;
  }
  followWandbIds([...members.values()]);
  for (const member of members.values()) {
    const outputs = new Set(
      member.wrote.flatMap(({ kind, output }) => (kind === 'wandb' && output ? [output.folder] : [])),
    );
    if (member.kind === 'log' && outputs.size > 1) Object.assign(member, { isShared: true, output: undefined });
  }
  for (const [key, peers] of groupBy(members.values(), peerKeyOf))
    if (key !== undefined) for (const member of peers) member.peers = peers.filter((other) => other !== member);
  return [...members.values()];
}
