import { BinaryReader } from '@bufbuild/protobuf/wire';
import { inputError } from '../../../base/errors';
import type { LogFormat, LogHead, LogReader, LogSink } from '../../reader';
import { ClosingRowFilter } from '../closingRow';
import { bytesField, endOfMessage, forEachField, skipField, varintField } from '../protobuf';
import { bestCounter, isStepOrIteration } from '../stepNames';
import { readHistory, type HistoryRow } from './history';
import { WandbRecords } from './records';

const MAGIC = [...Buffer.from(':W&B'), 0xe1, 0xbe];
/** Only these records are decoded. The others hold the user's name, address, machine and console output. */
const RECORD = { history: bytesField(2), metric: bytesField(12), exit: bytesField(18) };
const METRIC_AXIS = bytesField(4);
const EXIT = { code: varintField(1), notComplete: varintField(3) };

const isProfiling = (key: string): boolean => key.startsWith('profiling/');
const sectionOf = (key: string): string => key.slice(0, key.indexOf('/') + 1);

/** Undefined if one process leaves a run that other processes continue. */
function readExitCode(reader: BinaryReader): number | undefined {
  const end = endOfMessage(reader);
  let [code, notComplete] = [0, false];
  while (reader.pos < end) {
    const tag = reader.uint32();
    if (tag === EXIT.code) code = reader.int32();
    else if (tag === EXIT.notComplete) notComplete = reader.bool();
    else skipField(reader, tag);
  }
  return notComplete && code === 0 ? undefined : code;
}

class WandbReader implements LogReader {
  private readonly records: WandbRecords;
  private readonly output: ClosingRowFilter;
  /** verl and DPPO pass their step to W&B. If a trainer has its own step metric, W&B's step only counts calls. */
  private ownStepCountsCalls = false;

  constructor(private readonly sink: LogSink) {
    this.output = new ClosingRowFilter(sink);
    this.records = new WandbRecords(sink, (bytes) => this.readRecord(bytes));
  }

  push(bytes: Uint8Array): void {
    this.records.push(bytes);
  }

  pause(): void {}

  end(): boolean {
    return this.records.end();
  }

  private readRecord(bytes: Uint8Array): void {
    const reader = new BinaryReader(bytes);
    let row: HistoryRow | undefined;
    let exitCode: number | undefined;
    try {
      while (reader.pos < reader.len) {
        const tag = reader.uint32();
        if (tag === RECORD.history) row = readHistory(reader);
        else if (tag === RECORD.metric) this.readMetric(reader);
        else if (tag === RECORD.exit) exitCode = readExitCode(reader);
        else skipField(reader, tag);
      }
    } catch {
      return this.sink.skipped('record that cannot be decoded');
    }
    if (row) this.emit(row);
    if (exitCode === 0) this.sink.ended({ kind: 'finished' }, true);
    else if (exitCode !== undefined) this.sink.ended({ kind: 'crashed', reason: `exit code ${exitCode}` });
  }

  private readMetric(reader: BinaryReader): void {
    forEachField(reader, endOfMessage(reader), METRIC_AXIS, () => {
      if (isStepOrIteration(reader.string())) this.ownStepCountsCalls = true;
    });
  }

  private emit({ values, ownStep, time }: HistoryRow): void {
    const counters = new Map<string, number>();
    for (const [key, value] of values)
      if (isStepOrIteration(key) && Number.isSafeInteger(value)) counters.set(key, value);
    const best = bestCounter(counters.keys());
    if (best === undefined) return this.emitAtOwnStep(values, ownStep, time);
    this.ownStepCountsCalls ||= counters.get(best) !== ownStep;

    // slime and OpenRLHF have a counter for each section: `eval/x` goes by `eval/step`.
    const sections = new Map([...counters].map(([key, step]) => [sectionOf(key), step]));
    sections.delete('');
    sections.delete(sectionOf(best));
    const byStep = new Map<number, Map<string, number>>();
    for (const [key, value] of values) {
      if (counters.has(key)) continue;
      const step = Number((sections.size > 0 ? sections.get(sectionOf(key)) : undefined) ?? counters.get(best));
      // TRL's timings carry the last step logged, which is 0 at the start of any launch, even a resumed one.
      if (step === 0 && isProfiling(key)) continue;
      byStep.set(step, (byStep.get(step) ?? new Map<string, number>()).set(key, value));
    }
    for (const [step, part] of byStep) this.output.record({ step, values: part, time });
  }

  private emitAtOwnStep(values: Map<string, number>, step: number | undefined, time: number | undefined): void {
    if (!this.ownStepCountsCalls && step !== undefined && Number.isSafeInteger(step))
      this.output.record({ step, values, time });
    // TRL logs the time of every profiled call without a step. Dropping those needs no warning.
    else if ([...values.keys()].some((key) => !isProfiling(key))) this.sink.skipped('row without a step');
  }
}

function open(head: LogHead, sink: LogSink): LogReader {
  const version = head.bytes[MAGIC.length];
  if (version > 0) {
    const nextStep = "Use the run's files/output.log instead, or update RunLens";
    throw inputError(
      head.file,
      `this file uses version ${version} of W&B's file format, but RunLens supports only version 0`,
      nextStep,
    );
  }
  return new WandbReader(sink);
}

/** The run-<id>.wandb file that W&B keeps beside every run, online or offline. */
export const WANDB: LogFormat = {
  name: 'W&B run file',
  exactness: 'float64',
  oneLaunch: true,
  recognises: (head) => MAGIC.every((byte, index) => head.bytes[index] === byte),
  open,
};
