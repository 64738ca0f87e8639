import { attentionsOf, deltaNetsOf, type Decoder } from '../models/decoder';
import { buildStage } from '../models/stageGraph';
import { inputError, messageOf } from '../protocol/errors';
import { KL_FORMULAS, MEASURES, type DeviceName, type KlFormula } from '../protocol/results';
import type { CheckedDevice } from '../protocol/scorer';
import { mixturesOf, type Limits } from './budget';
import { finalStates, type Pass } from './forward';
import { isSoftwareAdapter } from './hardware';
import { compareHeads, reductionsOn, type HeadInput } from './heads';
import { requireMatrixWorkOffCpu, tracePlacement } from './placement';
import { probeModel, probeTexts, probeWith } from './probeModels';
import { withSession, type Runtime } from './runtime';
import { buildTokenTree } from './tokenTree';
import type { TokenScores } from './vocabularySums';

/** In nats, at any one token. Float32 rounding stays ten times below it; TF32 and half precision are far above. */
const TOLERANCE = 3e-4;

const LIMITS: Limits = {
  stageLayers: () => 2,
  expertsAtOnce: () => 4,
  chunkTokens: 64,
  attentionCells: Infinity,
  vocabularyBlock: 512,
  headTokens: 128,
  statesInMemory: Infinity,
};

/** The rotary probe model against each of `others`. */
export async function scoreProbes(runtime: Runtime, others: Decoder[]): Promise<TokenScores[]> {
  const pass: Pass = { runtime, tree: buildTokenTree(probeTexts()), limits: LIMITS, onWork: () => undefined };
  const run = async (decoder: Decoder): Promise<HeadInput> => ({
    head: decoder.head,
    states: await finalStates(pass, decoder),
  });
  const first = await run(probeModel('rotary'));
  const scores: TokenScores[] = [];
  for (const other of others) scores.push(await compareHeads(pass, first, await run(other), 1));
  return scores;
}

function largestGap(values: Float64Array, expected: (row: number) => number): number {
  return values.reduce((largest, value, row) => Math.max(largest, Math.abs(value - expected(row))), 0);
}

export function requireAgreement(device: TokenScores, cpu: TokenScores): void {
  // k3 is exponential in k1, which is compared itself.
  for (const measure of MEASURES.filter((name) => name !== 'k3')) {
    const gap = largestGap(device[measure], (row) => cpu[measure][row]);
    if (!(gap <= TOLERANCE))
      throw new Error(`on a test model its ${measure} differs from the CPU's by ${gap.toPrecision(2)} nats`);
  }
}

/** Throws, with the reason, unless the device loads, does the matrix work itself and agrees with the CPU. */
export async function checkDevice(device: DeviceName, hardwareOnly: boolean): Promise<CheckedDevice> {
  if (device !== 'cpu') {
    await withSession({ device }, buildStage(probeModel('rotary'), { first: 0, end: 1, finalNorm: false }), () => {
      if (hardwareOnly && device !== 'cuda' && isSoftwareAdapter())
        throw new Error('its only adapter is a software one');
      return Promise.resolve();
    });
    const different = [probeModel('learned')];
    const [expected] = await scoreProbes({ device: 'cpu' }, different);
    const placed = await tracePlacement(async (traceFolder) =>
      requireAgreement((await scoreProbes({ device, traceFolder }, different))[0], expected),
    );
    requireMatrixWorkOffCpu(placed);
  }
  // The true KL between a model and its stretched twin is zero, so what shows is rounding.
  const [twin] = await scoreProbes({ device }, [probeModel('rotary', 1.7)]);
  const noiseFloor = Object.fromEntries(KL_FORMULAS.map((formula) => [formula, largestGap(twin[formula], () => 0)]));
  return { name: device, reductions: reductionsOn(device), noiseFloor: noiseFloor as Record<KlFormula, number> };
}

const passed = new Set<string>();

/** Checks what only some models need, when one needs it, so that a fault there does not bar the device for all. */
export async function checkLayerKinds(device: DeviceName, decoder: Decoder): Promise<void> {
  const [net] = deltaNetsOf(decoder.layers);
  const kinds = {
    deltaNet: net && { keySize: net.keySize, valueSize: net.valueSize },
    mixture: mixturesOf(decoder).length > 0,
    caps: decoder.head.cap !== undefined || attentionsOf(decoder.layers).some(({ scoreCap }) => scoreCap),
  };
  const key = JSON.stringify([device, kinds]);
  if (device === 'cpu' || passed.has(key) || !Object.values(kinds).some(Boolean)) return;
  try {
    const [expected] = await scoreProbes({ device: 'cpu' }, [probeWith(kinds)]);
    requireAgreement((await scoreProbes({ device }, [probeWith(kinds)]))[0], expected);
  } catch (error) {
    throw inputError(
      `Device ${device}`,
      `it cannot run this model's kind of layer: ${messageOf(error)}`,
      'Choose the device "cpu"',
    );
  }
  passed.add(key);
}
