import type { LogSink, TextHost } from '../reader';
import { findBar, MIN_BAR_WIDTH, type Bar } from './bars';
import { Crashes } from './crashes';
import { GeneralReader } from './general';
import { BarValues } from './general/barValues';
import { WrappedDict } from './general/wrappedDict';
import { copyOf, type Grammar, type Line } from './grammar';
import { Milestones, readLoopBar, readStartTime } from './milestones';
import { Output } from './output';
import { splitPrefixes } from './prefixes';
import { patternForAny, withoutColours } from './text';
import { Dppo } from './trainers/dppo';
import { HuggingFace } from './trainers/huggingFace';
import { NemoRl } from './trainers/nemoRl';
import { OpenRlhf } from './trainers/openRlhf';
import { PaddleNlp } from './trainers/paddleNlp';
import { PrimeRl } from './trainers/primeRl';
import { SkyRl } from './trainers/skyRl';
import { Slime } from './trainers/slime';
import { StableBaselines } from './trainers/stableBaselines';
import { Tinker } from './trainers/tinker';
import { Torchtune } from './trainers/torchtune';
import { Verl } from './trainers/verl';
import { mayHoldMetric } from './cues';
import { UserPatterns } from './userPatterns';

/** W&B's output.log silently drops the rest of a longer line. */
const WANDB_LINE_LENGTH = 4096;
/** In a log without carriage returns, this many spaces after a bar mean that tqdm erased it. */
const ERASED_BAR = ' '.repeat(MIN_BAR_WIDTH);
const MIN_DICT_LENGTH = 24;
const ONLY_SPACES = /^ *$/;
const ONLY_CURSOR_MOVES = /^(?: |\p{Cc}\[A)*$/u;
/** TRL prints completions in a box. */
const MODEL_TEXT = /^[│┃]/;

interface ScannerState {
  huggingFace: HuggingFace;
  /** In the order in which they are offered a line. */
  others: Grammar[];
  general: GeneralReader;
  barValues: BarValues;
  wrappedDict: WrappedDict;
  /** True once a trainer's row has come as a dict on several lines. */
  wrapsRows: boolean;
  patterns: UserPatterns | undefined;
  output: Output;
}

function isCut(raw: string, plain: string): boolean {
  if (raw.length < WANDB_LINE_LENGTH - 1 || plain.length > 2 * WANDB_LINE_LENGTH || plain.endsWith('}')) return false;
  const astral = plain.match(/[\uD800-\uDBFF]/g)?.length ?? 0;
  const lengths = [raw.length - astral, plain.length - astral];
  // A space at the cut is dropped too.
  return lengths.includes(WANDB_LINE_LENGTH) || (lengths.includes(WANDB_LINE_LENGTH - 1) && /[-,:]$/.test(plain));
}

/** Takes each line apart and offers it to the grammars. Most lines match no cue and go no further. */
export class Scanner {
  private readonly grammars: Grammar[];
  private readonly barReaders: Grammar[];
  private readonly trainerCue: RegExp;
  private inBlock: boolean;

  private constructor(private readonly state: ScannerState) {
    this.grammars = [...state.others, state.huggingFace];
    this.barReaders = state.others.filter((grammar) => 'bar' in grammar);
    this.trainerCue = patternForAny(this.grammars.flatMap(({ cues }) => cues));
    this.inBlock = this.grammars.some(({ inBlock }) => inBlock);
  }

  static start(head: string, sink: LogSink, patterns: readonly string[], host?: TextHost): Scanner {
    const blocks = [new SkyRl(), new Verl(), new StableBaselines(), new Tinker(), new NemoRl()];
    const rows = [new OpenRlhf(), new Slime(), new PaddleNlp(), new Dppo(), new PrimeRl(), new Torchtune()];
    return new Scanner({
      huggingFace: new HuggingFace(/^ *\d+%\|/m.test(head)),
      others: [...blocks, ...rows, new Milestones(), new Crashes()],
      general: new GeneralReader(),
      barValues: new BarValues(),
      wrappedDict: new WrappedDict(),
      wrapsRows: false,
      patterns: patterns.length > 0 ? new UserPatterns(patterns) : undefined,
      output: new Output(sink, host),
    });
  }

  /** Returns a scanner that continues from here without changing this one. */
  copy(sink: LogSink, host: TextHost): Scanner {
    const { output, ...readers } = this.state;
    return new Scanner({ ...copyOf(readers), output: output.copy(sink, host) });
  }

  line(raw: string, number: number): void {
    const { huggingFace, general, patterns, output } = this.state;
    if (!output.hasRows) readStartTime(raw, number, output);
    if (raw === '' || (raw[raw.length - 1] === ' ' && ONLY_SPACES.test(raw))) {
      if (!output.trainer) general.blank(output);
      return huggingFace.blank(raw.length);
    }
    const start = this.readBars(raw, number);
    if (start < raw.length || patterns) this.readText(raw, raw.slice(start), number);
  }

  /** `rest` is what remains of the line `raw` after its progress bars. */
  private readText(raw: string, rest: string, number: number): void {
    const { huggingFace, general, wrappedDict, wrapsRows, patterns, output } = this.state;
    if (rest.length !== raw.length && rest.startsWith(ERASED_BAR) && rest.trimStart().startsWith('{'))
      huggingFace.blank(rest.length);

    const forTrainers = this.inBlock || this.trainerCue.test(rest);
    const forOthers = output.trainer
      ? wrapsRows || (!forTrainers && mayHoldMetric(rest))
      : wrappedDict.isOpen || general.wants(rest, number, output);
    if (forTrainers || patterns || forOthers) {
      const [line, whole] = this.takeApart(raw, rest, number);
      output.header = line.header;
      const isKnown = forTrainers && line.text !== '' && this.offer(line, rest);
      const isUsers = patterns?.read(whole, line.text, number, output) ?? false;
      if (!isUsers && (forOthers || (output.trainer && !isKnown))) this.readOtherShapes(line, isKnown);
      output.header = '';
      if (line.cut && output.lastStep !== undefined && (isKnown || isUsers))
        output.skipped('end of a line truncated at 4096 characters', number);
      if (isKnown && line.text.includes("{'")) return;
    }
    if (!ONLY_CURSOR_MOVES.test(rest)) huggingFace.otherText();
  }

  /** In a known trainer's log, other lines may be a model's output, so they are only counted. */
  private readOtherShapes(line: Line, isKnown: boolean): void {
    const { huggingFace, general, wrappedDict, wrapsRows, output } = this.state;
    const joined = output.trainer && !wrapsRows ? false : wrappedDict.read(line);
    if (joined === true) return;
    if (joined && huggingFace.read(joined, output)) this.state.wrapsRows = true;
    else if (!output.trainer) general.read(joined || line, output, line.number);
    else if (!isKnown && !MODEL_TEXT.test(line.text)) output.unread((joined || line).text, line.number);
  }

  /** Emits what is already certain while `tail`, the line numbered `number`, is still unfinished. */
  pause(tail: string, number: number): void {
    const { huggingFace, output } = this.state;
    const bar = findBar(tail, 0);
    huggingFace.pause(bar, number, output);
    // Under a Trainer-like bar, a lone hand-written row may be model output that precedes the first dict.
    if ((!bar && !huggingFace.hasBar) || output.doubtfulRowsAdvance) output.releaseOnTrial();
  }

  end(): void {
    for (const grammar of this.grammars) grammar.end?.(this.state.output);
    if (!this.state.output.trainer) this.state.general.end(this.state.output);
    this.state.output.releaseDoubtful();
  }

  /** Returns where the text after the bars starts. */
  private readBars(raw: string, number: number): number {
    const { huggingFace, output } = this.state;
    let start = 0;
    for (let bar = findBar(raw, 0); bar; bar = findBar(raw, start)) {
      // A dict whose line end is late or lost comes before the bar.
      const before = bar.percent - start > MIN_DICT_LENGTH ? raw.slice(start, bar.percent) : '';
      if (before.includes("{'")) this.readText('', before.slice(0, before.lastIndexOf('}') + 1), number);
      huggingFace.bar(bar, number, output);
      if (bar.label !== '') for (const grammar of this.barReaders) grammar.bar?.(bar, number, output);
      if (!output.trainer && !this.state.patterns) this.readUnknownBar(bar, raw, number);
      readLoopBar(bar, output);
      start = bar.end;
    }
    return start;
  }

  private readUnknownBar(bar: Bar, raw: string, number: number): void {
    const { general, barValues, output } = this.state;
    // YOLO draws a table's row as its bar's label.
    if (bar.count === bar.total && /^ *\d/.test(bar.label))
      general.read(this.takeApart(raw, bar.label, number)[0], output);
    else if (!general.hasTraining) {
      // An evaluation above this bar belongs to the last bar's step.
      if (output.barStep !== undefined) general.blank(output);
      barValues.read(bar, number, output);
    }
  }

  /** Returns the line as the grammars see it, and the whole line without colours. */
  private takeApart(raw: string, rest: string, number: number): [Line, string] {
    let plain = withoutColours(rest[0] === '\0' ? rest.replace(/^\0+/, '') : rest);
    let whole = rest === raw ? plain : withoutColours(raw);
    const cut = isCut(raw, whole);
    if (cut) [plain, whole] = [plain, whole].map((text) => text.slice(0, Math.max(text.lastIndexOf(' '), 0)));
    const { source, header, text, indent } = splitPrefixes(plain);
    return [{ source, header, text, number, cut, indent }, whole];
  }

  private offer(line: Line, rest: string): boolean {
    const { output } = this.state;
    let isKnown = false;
    this.inBlock = false;
    for (const grammar of this.grammars) {
      // A grammar inside a block sees even a line that another has taken, since that may end the block.
      if (grammar.inBlock || (!isKnown && grammar.cues.some((cue) => rest.includes(cue))))
        isKnown = grammar.read(line, output) || isKnown;
      this.inBlock ||= grammar.inBlock === true;
    }
    return isKnown;
  }
}
