import { inputError, InputError, messageOf } from '../../base/errors';
import type { Decoder } from '../../models/decoder';
import { buildStage } from '../../models/graph/stageGraph';
import type { CheckedDevice } from '../../protocol/scorer';
import { MEASURES, type MatrixPrecision } from '../../results/kl/result';
import type { DeviceName } from '../../results/result';
import { largestBlocks, type Limits } from '../budget';
import { finalStates, type Pass } from '../forward/forward';
import { buildTokenTree } from '../forward/tokenTree';
import { compareHeads, reductionsOn, type HeadInput, type HeadScores } from '../heads/heads';
import type { TopTokens } from '../heads/topTokens';
import type { TokenScores } from '../heads/vocabularySums';
import { decodeInBatches } from '../sampling/batches';
import { draftsFor, type SamplingRequest } from '../sampling/drafts';
import { largestErrors } from './noiseFloor';
import { isSoftwareAdapter, requireMatrixWorkOffCpu, tracePlacement } from './placement';
import { probeModel, probeTexts, probeWith, rareFeaturesOf } from './probeModels';
import { keepsWeightsAsStored, withSession, type Runtime } from './runtime';
import { withAdapter, withStoredProbe } from './storedProbe';

/** The allowed error per token, in nats. Float32 rounding stays ten times below it; TF32 and float16 exceed it. */
const TOLERANCE = 3e-4;
/** TF32 and float16 keep ten mantissa bits. Rounding the weights to that moves a token's score by 0.01. */
const FAST_TOLERANCE = 0.1;

const LIMITS: Limits = {
  stageLayers: () => 2,
  expertsAtOnce: () => 4,
  chunkTokens: 64,
  attentionCells: Infinity,
  vocabularyBlock: 512,
  headTokens: 128,
  statesInMemory: Infinity,
};

/** Uses the vocabulary block size of real jobs, since the runtime picks kernels by size. */
function limitsLikeJobs(device: DeviceName): Limits {
  const { vocabularyBlock } = largestBlocks(device);
  return { ...LIMITS, vocabularyBlock, ...(keepsWeightsAsStored(device) && { chunkTiles: 2, blocksAtOnce: () => 2 }) };
}

/** Scores `first`, by default the rotary probe model, against each of `others`. */
export async function scoreProbes(
  runtime: Runtime,
  others: Decoder[],
  first = probeModel('rotary'),
  limits = LIMITS,
): Promise<HeadScores[]> {
  const pass: Pass = { runtime, tree: buildTokenTree(probeTexts()), limits: { ...limits }, onWork: () => undefined };
  const run = async (decoder: Decoder): Promise<HeadInput> => ({
    head: decoder.head,
    states: await finalStates(pass, decoder),
  });
  const ours = await run(first);
  const scores: HeadScores[] = [];
  for (const other of others) scores.push(await compareHeads(pass, ours, await run(other), 1));
  return scores;
}

/** The message is only a reason. The caller adds the device's name and the next step. */
function wrongResult(detail: string): InputError {
  return new InputError(`on a test model, ${detail}`, 'wrong-result');
}

function largestGap(values: Float64Array, expected: (row: number) => number): number {
  return values.reduce((largest, value, row) => Math.max(largest, Math.abs(value - expected(row))), 0);
}

export function requireAgreement(device: TokenScores, cpu: TokenScores, allowed = TOLERANCE): void {
  // k3 is skipped because it is exponential in k1, which is compared already.
  for (const measure of MEASURES.filter((name) => name !== 'k3')) {
    const gap = largestGap(device[measure], (row) => cpu[measure][row]);
    if (!(gap <= allowed)) throw wrongResult(`its ${measure} differs from the CPU's by ${gap.toPrecision(2)} nats`);
  }
}

/** Tokens that nearly tie may change places: a few in float32, and more in a fast mode. */
export function requireSameTopTokens(device: TopTokens, cpu: TopTokens, allowed = TOLERANCE): void {
  const logitsAgree = device.logits.every((logit, at) => Math.abs(logit - cpu.logits[at]) <= allowed);
  const displaced = device.ids.filter((id, at) => id !== cpu.ids[at]).length / cpu.ids.length;
  if (!logitsAgree || displaced > (allowed > TOLERANCE ? 0.2 : 0.01))
    throw wrongResult("its top tokens differ from the CPU's");
}

/** Compares two tiny models of different styles, and then a file-backed model of real width with its LoRA. */
async function scoreAllProbes(runtime: Runtime, stored: Decoder, limits: Limits): Promise<HeadScores[]> {
  const tiny = await scoreProbes(runtime, [probeModel('learned')]);
  return [...tiny, ...(await scoreProbes(runtime, [stored], withAdapter(stored), limits))];
}

function requireSound(runtime: Runtime, tolerance: number): Promise<void> {
  const limits = limitsLikeJobs(runtime.device);
  return withStoredProbe(limits.vocabularyBlock, async (stored) => {
    const expected = await scoreAllProbes({ device: 'cpu' }, stored, limitsLikeJobs('cpu'));
    const placed = await tracePlacement(async (traceFolder) => {
      for (const [index, scores] of (await scoreAllProbes({ ...runtime, traceFolder }, stored, limits)).entries()) {
        requireAgreement(scores, expected[index], tolerance);
        requireSameTopTokens(scores.top.p, expected[index].top.p, tolerance);
      }
    });
    requireMatrixWorkOffCpu(placed);
  });
}

/** Falls back to float32 if the device lacks the wanted fast mode or is inaccurate in it. */
async function precisionOn(device: DeviceName, wanted: MatrixPrecision): Promise<MatrixPrecision> {
  if (device === 'cpu' || wanted === 'float32') return 'float32';
  if (wanted === 'tf32') return device === 'cuda' ? wanted : 'float32';
  try {
    await requireSound({ device, precision: wanted }, FAST_TOLERANCE);
    return wanted;
  } catch (error) {
    console.error(error);
    return 'float32';
  }
}

/** TF32 is on or off for a whole process, so later checks cannot be strict once it is on. */
let tolerance = TOLERANCE;

/** Throws, with the reason, unless the device loads, does the matrix work itself and agrees with the CPU. */
export async function checkDevice(
  device: DeviceName,
  hardwareOnly: boolean,
  wanted: MatrixPrecision = 'float32',
): Promise<CheckedDevice> {
  tolerance = device === 'cuda' && wanted === 'tf32' ? FAST_TOLERANCE : TOLERANCE;
  if (device !== 'cpu') {
    await withSession({ device }, buildStage(probeModel('rotary'), { first: 0, end: 1, finalNorm: false }), () => {
      if (hardwareOnly && device !== 'cuda' && isSoftwareAdapter())
        throw new Error('the only adapter is a software renderer, not a GPU');
      return Promise.resolve();
    });
    await requireSound({ device }, tolerance);
  }
  const precision = await precisionOn(device, wanted);
  // The stretched model computes the same function, so any KL between the two is rounding error.
  const [twin] = await scoreProbes({ device, precision }, [probeModel('rotary', 1.7)]);
  return { name: device, precision, reductions: reductionsOn({ device, precision }), noiseFloor: largestErrors(twin) };
}

const passed = new Set<string>();

/** Checks a feature when a job first needs it, so that a fault in it does not bar the device for other jobs. */
async function checkOnce(device: DeviceName, task: string, key: unknown, check: () => Promise<void>): Promise<void> {
  const name = JSON.stringify([device, task, key]);
  if (device === 'cpu' || passed.has(name)) return;
  try {
    await check();
  } catch (error) {
    const code = error instanceof InputError ? error.code : undefined;
    throw inputError(
      `Device ${device}`,
      `this device cannot ${task}: ${messageOf(error)}`,
      'Choose the device "cpu"',
      code,
    );
  }
  passed.add(name);
}

export async function checkLayerKinds(device: DeviceName, decoder: Decoder): Promise<void> {
  const features = rareFeaturesOf(decoder);
  if (!features) return;
  await checkOnce(device, "run this model's layer type", features, async () => {
    const [expected] = await scoreProbes({ device: 'cpu' }, [probeWith(features)]);
    requireAgreement((await scoreProbes({ device }, [probeWith(features)]))[0], expected, tolerance);
  });
}

/** Samples eight responses. The decoding loop needs two calls for them, so reuse of the KV cache is tested too. */
export async function sampleProbe(runtime: Runtime, probe: Decoder, inLoop: boolean): Promise<number[][]> {
  const request: SamplingRequest = {
    prompts: [3, 9, 17, 40].map((length) => probeTexts()[0].ids.slice(0, length)),
    responses: 2,
    temperature: 0.5,
    topP: 0.9,
    seed: 0,
    maxNewTokens: 6,
    maxLength: Infinity,
    endIds: new Set(),
  };
  const drafts = draftsFor(request).flat();
  const loop = inLoop ? { mostSteps: 3, batchesAtOnce: 1 } : undefined;
  const plan = { limits: limitsLikeJobs(runtime.device), batchSize: drafts.length, keptBytes: Infinity, loop };
  await decodeInBatches(runtime, probe, drafts, request, plan);
  return drafts.map(({ ids }) => ids);
}

/** Rounding changes a few sampled responses, and many under TF32. A real fault changes nearly all of them. */
export function requireSameResponses(device: number[][], cpu: number[][], allowed = TOLERANCE): void {
  const same = device.filter((ids, index) => String(ids) === String(cpu[index])).length;
  if (same < (allowed > TOLERANCE ? cpu.length / 4 : cpu.length - 1))
    throw wrongResult(`only ${same} of its ${cpu.length} sampled responses match the CPU's`);
}

export async function checkSampling(device: DeviceName, decoder: Decoder, inLoop: boolean): Promise<void> {
  await checkLayerKinds(device, decoder);
  const features = rareFeaturesOf(decoder);
  await checkOnce(device, 'sample from this model', [features, inLoop], () =>
    withStoredProbe(largestBlocks(device).vocabularyBlock, async (stored) => {
      const probe = probeWith(features, stored);
      const expected = await sampleProbe({ device: 'cpu' }, probe, false);
      requireSameResponses(await sampleProbe({ device }, probe, inLoop), expected, tolerance);
    }),
  );
}
