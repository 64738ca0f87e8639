import { elementCount, type MemoryTensor } from '../checkpoints/tensor';
import { seededRandom } from '../metrics/random';
import type { Decoder, Layer, Linear, Norm } from '../models/decoder';
import type { Segment } from '../samples/sample';

const [HIDDEN, MLP, HEAD_SIZE, QUERY_HEADS, VOCABULARY] = [64, 128, 16, 4, 1024];

/**
 * A tiny random model, of the rotary or the GPT-2 kind; between them they use every operator of real ones.
 * `stretch` scales each norm's output up and the weights that read it down. That changes the rounding but not the function.
 */
export function probeModel(kind: 'rotary' | 'learned', stretch = 1): Decoder {
  const rotary = kind === 'rotary';
  const random = seededRandom(rotary ? 1 : 2);
  const tensor = (shape: number[], spread: number, centre = 0): MemoryTensor => ({
    kind: 'memory',
    shape,
    values: Float32Array.from({ length: elementCount(shape) }, () => centre + spread * (2 * random() - 1)),
  });
  const norm = (size: number, gain: number): Norm => ({
    kind: rotary ? 'rms' : 'layer',
    weight: tensor([size], 0.3 * gain, gain),
    bias: rotary ? undefined : tensor([size], 0.1 * gain),
    epsilon: 1e-5,
  });
  const linear = (inputs: number, outputs: number, inputGain: number): Linear => ({
    weight: tensor(rotary ? [outputs, inputs] : [inputs, outputs], 2 / Math.sqrt(inputs) / inputGain),
    bias: tensor([outputs], 0.1),
    inputsFirst: !rotary,
  });
  const keyValueHeads = rotary ? QUERY_HEADS / 2 : QUERY_HEADS;
  const projection = (heads: number): Linear => linear(HIDDEN, heads * HEAD_SIZE, stretch);
  const layer = (): Layer => ({
    attentionNorm: norm(HIDDEN, stretch),
    projections: rotary
      ? [projection(QUERY_HEADS), projection(keyValueHeads), projection(keyValueHeads)]
      : [projection(3 * QUERY_HEADS)],
    queryNorm: rotary ? norm(HEAD_SIZE, 1) : undefined,
    keyNorm: rotary ? norm(HEAD_SIZE, 1) : undefined,
    attentionScale: HEAD_SIZE ** -0.5,
    window: Infinity,
    attentionOutput: linear(HIDDEN, HIDDEN, 1),
    mlpNorm: norm(HIDDEN, stretch),
    gate: rotary ? linear(HIDDEN, MLP, stretch) : undefined,
    up: linear(HIDDEN, MLP, stretch),
    down: linear(MLP, HIDDEN, 1),
  });
  const frequencies = Float32Array.from({ length: HEAD_SIZE / 2 }, (_, index) => 3 ** -index);
  return {
    hiddenSize: HIDDEN,
    vocabSize: VOCABULARY,
    queryHeads: QUERY_HEADS,
    keyValueHeads,
    headSize: HEAD_SIZE,
    activation: rotary ? 'silu' : 'gelu-tanh',
    positions: rotary ? { kind, frequencies, amplitude: 1 } : { kind, table: tensor([128, HIDDEN], 0.5) },
    maxPositions: 128,
    embedding: tensor([VOCABULARY, HIDDEN], 1),
    layers: [layer(), layer()],
    finalNorm: norm(HIDDEN, stretch),
    // Logits about as spread out as a trained model's.
    head: tensor([VOCABULARY, HIDDEN], 0.7 / stretch),
  };
}

/** Two texts with a shared prompt, well past the 32 tokens at which a faulty attention kernel has gone wrong. */
export function probeTexts(): Segment[] {
  const random = seededRandom(3);
  const ids = (length: number): number[] => Array.from({ length }, () => Math.floor(random() * VOCABULARY));
  const prompt = ids(24);
  return [77, 28].map((length) => ({ ids: [...prompt, ...ids(length)], start: prompt.length }));
}
