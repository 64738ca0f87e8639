/** Grades a job's results, new or saved. Grades are no part of a setup's key, so a saved KL is never scored again for them. */
import { groupByRun } from '../../checkpoints/runFolder';
import { truthColumnsFor } from '../../datasets/rows/groundTruth';
import type { Sample } from '../../datasets/sample';
import type { TokenizedSet } from '../../datasets/tokenizer/tokenize';
import type { TextTokenizer } from '../../datasets/tokenizer/tokenizer';
import { digest } from '../../files/digest';
import type { KlJob } from '../../protocol/jobs';
import { gradeOf, MATCHER_VERSION, withGrades } from '../../results/grading/grade';
import type { BaselineResponse, Grade, KlResult, SetOrigin, SetResult } from '../../results/kl/result';
import { listResults, type SavedResult } from '../../store/resultFile';
import { loadResult } from '../../store/results';
import type { CheckpointTurn } from '../scoring';

/** Enough of a prompt's end to hold a tag that opens the reasoning. */
const PROMPT_TOKENS = 12;

const keyOf = ({ name, role }: SetOrigin): string => `${role} ${name}`;

function baselineOf({ response }: Sample): BaselineResponse | undefined {
  return response && { text: response.text, stopped: response.stopped, tokens: response.ids.length };
}

/** Grades the last assistant turn of each sample of given or dumped text. */
export function gradesOf(samples: Sample[], answers: string[][], tokenizer: TextTokenizer | undefined): Grade[] {
  return samples.map(({ segments, truncated }, at) => {
    const { ids = [], start = 0 } = segments.at(-1) ?? {};
    const prompt = tokenizer?.decode(ids.slice(Math.max(0, start - PROMPT_TOKENS), start)) ?? '';
    const response = tokenizer?.decodeFollowing(ids.slice(start)) ?? '';
    return gradeOf({ prompt, response, isCut: truncated }, answers[at]);
  });
}

/** Whether the reference answers the prompts too. An inference server holds only the checkpoint. */
export function wantsBaseline({ baseline, samplerUrl }: KlJob, sets: TokenizedSet[]): boolean {
  const own = sets.filter(({ origin }) => origin.textSource === 'checkpoint' && !origin.dump);
  return samplerUrl === undefined && own.some(({ truth }) => baseline || truth);
}

/** What grading needs of the job around it. */
interface Surroundings {
  setupOf(): Promise<string | null>;
  /** The job's sets with the reference's responses. */
  sampleReference(report: CheckpointTurn['report']): Promise<TokenizedSet[]>;
  warn(message: string): void;
}

export class Grader {
  readonly wantsBaseline: boolean;
  /** Covers all that decides the grades of a result. Undefined where there can be none. */
  readonly key: string | undefined;
  /** The reference's responses by their set's key, with one for each sample. */
  private drawn: Map<string, (BaselineResponse | undefined)[]> | undefined;

  constructor(
    private readonly job: KlJob,
    private readonly prepared: { sets: TokenizedSet[]; tokenizer: TextTokenizer | undefined },
    private readonly around: Surroundings,
  ) {
    const truths = prepared.sets.map(({ truth }) => truth);
    this.wantsBaseline = wantsBaseline(job, prepared.sets);
    if (job.ownSets || this.wantsBaseline || truths.some(Boolean))
      this.key = digest(MATCHER_VERSION, job.ownSets && job.text?.grade, truths, this.wantsBaseline);
    if (job.baseline && !this.wantsBaseline)
      around.warn(
        "No baseline responses are sampled. The reference is sampled as a baseline only when RunLens itself samples each checkpoint's responses.",
      );
  }

  get lacksBaseline(): boolean {
    return this.wantsBaseline && !this.drawn;
  }

  isCurrent({ evidence, sets }: SavedResult<'kl'>): boolean {
    return evidence?.gradingKey === this.key && (this.key !== undefined || !sets.some(({ grading }) => grading));
  }

  /** Takes the reference's responses from a result of this setup, since another machine might sample others. */
  async baselines(report: CheckpointTurn['report']): Promise<void> {
    if (!this.lacksBaseline) return;
    const setup = await this.around.setupOf();
    const saved = [...groupByRun(this.job.checkpoints).keys()]
      .flatMap((run) => listResults(run, 'kl').results)
      .find((each) => each.setup === setup && each.sets.some(({ hasBaseline }) => hasBaseline));
    const result = saved && loadResult(saved);
    this.drawn = new Map(
      result?.sets.map((set) => [keyOf(set), set.samples.map(({ baseline }) => baseline)]) ??
        (await this.around.sampleReference(report)).map(({ origin, samples }) => [
          keyOf(origin),
          samples.map(baselineOf),
        ]),
    );
  }

  /** `dumped` are the sets that the checkpoint wrote in training. One whose dump has been deleted keeps the grades by the same column. */
  graded(result: KlResult, dumped: TokenizedSet[]): KlResult {
    const read = new Map([...dumped, ...this.prepared.sets].map((set) => [keyOf(set.origin), set]));
    return { ...result, sets: result.sets.map((set) => this.gradedSet(set, read.get(keyOf(set)))) };
  }

  private gradedSet(set: SetResult, read: TokenizedSet | undefined): SetResult {
    if (!read)
      return truthColumnsFor(this.job.text?.grade).includes(set.grading?.column ?? '') ? set : withGrades(set, {});
    const [{ truth, samples, grades }, { tokenizer }] = [read, this.prepared];
    const baselines = set.dump ? undefined : this.drawn?.get(keyOf(set));
    if (!truth || !tokenizer) return withGrades(set, { baselines });
    const responses = set.samples.length / samples.length;
    return withGrades(set, {
      // A dump brings its own ground truth, which differs from step to step.
      grading: { column: truth.column, digest: digest(MATCHER_VERSION, truth.column, !set.dump && truth.answers) },
      truths: set.samples.map((_, at) => truth.answers[Math.floor(at / responses)]),
      grades: set.prompts ? undefined : (grades ?? gradesOf(samples, truth.answers, tokenizer)),
      baselines,
    });
  }
}
