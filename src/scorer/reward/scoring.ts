import { localModel } from '../../checkpoints/locate';
import type { RewardInput } from '../../datasets/preferences/rewardTools';
import { checkLayerKinds } from '../../engine/devices/deviceCheck';
import { planReadings, readHead } from '../../engine/heads/rewardHead';
import { notFinite, whileUnchanged } from '../../engine/openModels';
import { bodyWork } from '../../engine/work';
import { digest } from '../../files/digest';
import type { RewardJob } from '../../protocol/jobs';
import type { RewardResult } from '../../results/reward/result';
import { identify } from '../identity';
import { ProgressMeter } from '../progress';
import { activityOf, provenance, type CheckpointTurn, type Scoring, type ScoringContext } from '../scoring';
import { prepareRewardJob, type PreparedReward } from './prepare';

function warningsOf({ model, texts }: PreparedReward): string[] {
  const { maxPositions } = model.decoder;
  const isTooLong = texts.sets.some(({ readings }) => readings.some(({ ids }) => ids.length > maxPositions));
  const tooLong = `Some texts are longer than the maximum context length of ${maxPositions} positions in the model's config.`;
  const ofSets = texts.sets.flatMap(({ warnings }) => warnings);
  return [...new Set([...model.warnings, ...ofSets, ...(isTooLong ? [tooLong] : [])])];
}

export async function prepareRewards(job: RewardJob, { device, tellCost }: ScoringContext): Promise<Scoring> {
  const { checkpoints: models, setup } = await prepareRewardJob(job);
  const checkpoints = models.map(({ folder }) => folder);
  const modelAt = (path: string): PreparedReward => models[checkpoints.indexOf(path)];
  const readingsOf = ({ texts }: PreparedReward): RewardInput[] => texts.sets.flatMap(({ readings }) => readings);
  const planOf = (checkpoint: PreparedReward): ReturnType<typeof planReadings> =>
    planReadings(checkpoint.model, readingsOf(checkpoint), device.name, job.memoryBytes);
  const fingerprintOf = async (path: string): Promise<string> =>
    digest((await identify(modelAt(path))).fingerprint, modelAt(path).texts.key);

  async function scoreSets(
    checkpoint: PreparedReward,
    report: CheckpointTurn['report'],
  ): Promise<RewardResult['sets']> {
    const { folder, model, texts } = checkpoint;
    const plan = planOf(checkpoint);
    const { length } = plan.tree.tokens;
    const meter = new ProgressMeter(bodyWork(model.decoder) * length, length, report);
    meter.begin(activityOf(folder, checkpoints));
    await checkLayerKinds(device.name, model.decoder);
    const pass = { ...plan, onWork: (work: number) => meter.advance(work) };
    const outputs = await whileUnchanged([checkpoint], readHead(pass, model, readingsOf(checkpoint), texts.headRows));
    if (!outputs.flat(2).every(Number.isFinite)) throw notFinite(folder);
    return texts.sets.map((set) => set.resultOf(outputs.splice(0, set.readings.length)));
  }

  return {
    checkpoints,
    warnings: models.flatMap(warningsOf),
    inputs: setup,
    plannedOf: (path) => ({ setup, fingerprint: digest(modelAt(path).stamp, modelAt(path).texts.key) }),
    setupOf: () => Promise.resolve(setup),
    fingerprintOf,
    async begin(unscored) {
      const { 0: first, length } = (await unscored()).map(modelAt);
      if (length === 0) return;
      const { decoder } = first.model;
      await tellCost({ decoder, tree: planOf(first).tree, checkpoints: length, layerPasses: length, headPasses: 0 });
    },
    async score(path, { report }) {
      const checkpoint = modelAt(path);
      const { step, model, maxLength } = checkpoint;
      const content = identify(checkpoint);
      const sets = await scoreSets(checkpoint, report);
      const facts = { step, head: model.headName, trainer: model.trainer, maxLength };
      const warnings = warningsOf(checkpoint);
      const key = { ...localModel(path), fingerprint: await fingerprintOf(path), setup };
      return {
        result: { kind: 'reward', ...key, ...facts, ...provenance(device), warnings, sets },
        evidence: { files: (await content).files },
      };
    },
  };
}
