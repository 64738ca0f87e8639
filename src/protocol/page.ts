import { isObject } from '../base/json';
import type { CompareOptions } from '../metrics/compare/options';
import type { Coordinates } from '../metrics/compare/view';
import type { ColumnChoices, ColumnGlobs, TableOverview, TableWindow, WindowRequest } from '../metrics/table/view';
import type { ResultKey, ResultKind } from '../results/result';
import type { CompareQuestions } from './compare';
import type { AnalysisRequest, InspectQuestions, SetupAction } from './inspect';
import type { OverviewQuestions, RunsAction } from './overview';
import type { Question, Reply } from './requests';
import type { RolloutQuestions } from './rollouts';

/** The editor commands that a page may start for one of its runs. */
export const PAGE_COMMANDS = ['openRun', 'computeKl', 'scorePairs', 'watchRun', 'attachLog'] as const;

export type Tab = ResultKind | 'metrics' | 'charts' | 'tradeOff' | 'rollouts' | 'config';

/** A result that a job has just given, which the page opens on. Without a path, it shows the setup's last checkpoint. */
export type ShownResult = Pick<ResultKey, 'setup' | 'path'> & { pane?: 'What changed' };

/** No question names a run's path: the host adds the page's own runs when it passes a question on to the worker. */
export interface PageQuestions extends CompareQuestions, InspectQuestions, OverviewQuestions, RolloutQuestions {
  window(request: WindowRequest): TableWindow;
  /** Has the run's table show this setup's KL. Null is the run's default. */
  showSetup(id: string | null): void;
}

export type ToView =
  | Reply
  | { type: 'run'; path: string; name: string }
  | { type: 'runs'; paths: string[]; colours: number[] }
  /** A comparison's id and name, which it has while it is saved. */
  | { type: 'comparison'; id?: string; name?: string }
  | { type: 'columns'; globs: ColumnGlobs; choices: ColumnChoices }
  /** Lists the kinds of result that the run has tabs for. The page then loads their results again. */
  | { type: 'results'; kinds: ResultKind[] }
  | { type: 'overview'; overview: TableOverview }
  | { type: 'show'; tab: Tab; result?: ShownResult }
  /** One of the page's runs has changed. */
  | { type: 'changed' }
  | { type: 'reveal'; key: string; step: number };

export type FromView =
  | Question<PageQuestions>
  | { type: 'ready' }
  /** `run` is an index into the page's runs. */
  | { type: 'command'; name: (typeof PAGE_COMMANDS)[number]; run: number }
  | { type: 'openResult'; run: number; result: ShownResult }
  | { type: 'actOnRuns'; action: RunsAction; paths: string[] }
  | { type: 'editComparison'; part: 'runs' | 'name' }
  /** The choices that the page is to start with when it is opened again. */
  | { type: 'keep'; view: object }
  | { type: 'showSamples'; result: ResultKey }
  | { type: 'analyse'; request: AnalysisRequest }
  | { type: 'setup'; kind: ResultKind; id: string; action: SetupAction }
  | { type: 'columns'; choices: ColumnChoices }
  | { type: 'openRow'; branch: number | null; step: number }
  | { type: 'openCrash' }
  | { type: 'openWholeRun' }
  /** Detaches one of the listed sources, or attaches it again. */
  | { type: 'changeSource'; path: string }
  | { type: 'export'; branch: number | null }
  | { type: 'exportComparison'; options: CompareOptions }
  | { type: 'exportReport'; options: CompareOptions; figure?: string }
  | { type: 'saveImage'; name: string; base64: string };

const NON_FINITE = '$nonFinite';
const ARRAY = '$array';

export type Encoded = string | { text: string; buffer: ArrayBuffer };

type Place = [offset: number, length: number, bytesEach: number];

/**
 * VS Code sends messages as JSON, which would turn NaN and Infinity into null, so they are tagged. Typed arrays are
 * packed into one buffer that travels beside the JSON.
 */
export function encodeForView(message: ToView): Encoded {
  const places = new Map<Coordinates, Place>();
  let bytes = 0;
  const text = JSON.stringify(message, (_key, value: unknown) => {
    if (value instanceof Float64Array || value instanceof Float32Array) {
      if (!places.has(value)) {
        places.set(value, [bytes, value.length, value.BYTES_PER_ELEMENT]);
        bytes += 8 * Math.ceil(value.byteLength / 8);
      }
      return { [ARRAY]: places.get(value) };
    }
    return typeof value === 'number' && !Number.isFinite(value) ? { [NON_FINITE]: String(value) } : value;
  });
  if (places.size === 0) return text;
  const buffer = new ArrayBuffer(bytes);
  for (const [array, place] of places) arrayAt(buffer, place).set(array);
  return { text, buffer };
}

function arrayAt(buffer: ArrayBuffer, [offset, length, bytesEach]: Place): Coordinates {
  return bytesEach === 4 ? new Float32Array(buffer, offset, length) : new Float64Array(buffer, offset, length);
}

export function decodeInView(encoded: Encoded): ToView {
  const { text, buffer } = typeof encoded === 'string' ? { text: encoded, buffer: undefined } : encoded;
  return JSON.parse(text, (_key, value: unknown) => {
    if (!isObject(value)) return value;
    if (buffer && Array.isArray(value[ARRAY])) return arrayAt(buffer, value[ARRAY] as Place);
    return typeof value[NON_FINITE] === 'string' ? Number(value[NON_FINITE]) : value;
  }) as ToView;
}
