/** A dump's text does not say whether the policy ended a response, yet the trainer's KL includes that end token. */
import type { Sample } from '../../datasets/sample';
import type { StepDump } from '../../protocol/jobs';

/** Text may tokenize a little shorter than it was drawn, so a response this near the limit counts as cut. */
const SLACK = 0.01;

/** Gives each response that is shorter than the trainer's limit its end token, and leaves the others without one. */
export function withEndings(
  samples: Sample[],
  ending: StepDump['ending'],
  endIds: number[],
): { samples: Sample[]; doubts: string[] } {
  if (!ending || endIds.length === 0) return { samples, doubts: [] };
  const { isKept, mostTokens = Infinity } = ending;
  const ended = samples.map((sample): Sample => {
    const last = sample.segments.at(-1);
    if (!last) return sample;
    const endsNow = endIds.includes(last.ids[last.ids.length - 1]);
    if (isKept) return { ...sample, truncated: !endsNow };
    // A chat template closes every turn, also one that was cut.
    const ids = endsNow ? last.ids.slice(0, -1) : last.ids;
    const isCut = ids.length - sample.segments[0].start >= Math.ceil(mostTokens * (1 - SLACK));
    // Of several end tokens, the one that closes the prompt's turns also closes the response.
    const end = endsNow ? last.ids[ids.length] : (ids.findLast((id) => endIds.includes(id)) ?? endIds[0]);
    const segments = sample.segments.with(-1, { ...last, ids: isCut ? ids : [...ids, end] });
    return { ...sample, segments, truncated: isCut };
  });
  const isGuessed = !isKept && mostTokens === Infinity;
  return {
    samples: ended,
    doubts: isGuessed
      ? ["no config specifies the trainer's maximum response length, so every response is assumed to be complete"]
      : [],
  };
}
