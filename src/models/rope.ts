import type { Settings } from '../checkpoints/settings';
import type { RotaryPositions } from './decoder';

const f32 = Math.fround;

interface RopeBasis {
  theta: number;
  headSize: number;
  maxPositions: number;
  originalMaxPositions: () => number;
}

/** How a rope type slows each frequency, and the amplitude that it gives the rotation. */
type RopeScaling = (
  rope: Settings,
  basis: RopeBasis,
) => { scale: (frequency: number, index: number) => number; amplitude: number };

function blend(frequency: number, factor: number, slowedShare: number): number {
  const share = Math.min(1, Math.max(0, slowedShare));
  return (frequency / factor) * share + frequency * (1 - share);
}

const linear: RopeScaling = (rope) => {
  const factor = rope.number('factor');
  return { scale: (frequency) => frequency / factor, amplitude: 1 };
};

const llama3: RopeScaling = (rope, basis) => {
  const [factor, low, high] = ['factor', 'low_freq_factor', 'high_freq_factor'].map((key) => rope.number(key));
  const context = basis.originalMaxPositions();
  const scale = (frequency: number): number => {
    const turns = (context * frequency) / (2 * Math.PI);
    return blend(frequency, factor, (high - turns) / (high - low));
  };
  return { scale, amplitude: 1 };
};

const yarn: RopeScaling = (rope, { theta, headSize, maxPositions, originalMaxPositions }) => {
  const context = originalMaxPositions();
  const factor = rope.number('factor', maxPositions / context);
  // In transformers a zero here means "not set".
  const optional = (key: string): number | undefined => (rope.raw(key) ? rope.number(key) : undefined);
  const indexTurning = (turns: number): number =>
    (headSize * Math.log(context / (turns * 2 * Math.PI))) / (2 * Math.log(theta));
  const [fast, slow] = [indexTurning(optional('beta_fast') ?? 32), indexTurning(optional('beta_slow') ?? 1)];
  const truncate = rope.flag('truncate', true);
  const first = Math.max(truncate ? Math.floor(fast) : fast, 0);
  const last = Math.min(truncate ? Math.ceil(slow) : slow, headSize - 1);

  const growth = (weight: number): number => (factor <= 1 ? 1 : 0.1 * weight * Math.log(factor) + 1);
  const [own, overall] = [optional('mscale'), optional('mscale_all_dim')];
  return {
    scale: (frequency, index) => blend(frequency, factor, (index - first) / (last - first || 0.001)),
    amplitude: rope.number('attention_factor', own && overall ? growth(own) / growth(overall) : growth(1)),
  };
};

const SCALINGS = new Map<string, RopeScaling>([
  ['default', () => ({ scale: (frequency) => frequency, amplitude: 1 })],
  ['linear', linear],
  ['llama3', llama3],
  ['yarn', yarn],
]);

/** Reads rope settings as transformers 4 (`rope_scaling`, `rope_theta`) and 5 (`rope_parameters`) write them. */
export function readRope(config: Settings, headSize: number, maxPositions: number): RotaryPositions {
  const [current, legacy] = [config.section('rope_parameters'), config.section('rope_scaling')];
  const rope = legacy.unaskedKeys().length > 0 ? legacy : current;
  const theta = rope.number('rope_theta', config.number('rope_theta', 10_000));
  if (current.number('rope_theta', theta) !== theta) {
    throw config.unhandled('rope_scaling', 'It conflicts with rope_parameters: keep only one of the two');
  }
  const scaling = SCALINGS.get(rope.text('rope_type', rope.text('type', 'default')));
  if (!scaling) throw rope.unhandled(rope.has('rope_type') ? 'rope_type' : 'type');
  const originalKey = 'original_max_position_embeddings';
  const [outer, inner] = [config.has(originalKey), rope.has(originalKey)];
  const originalMaxPositions = (): number =>
    outer ? config.count(originalKey) : inner ? rope.count(originalKey) : maxPositions;
  const { scale, amplitude } = scaling(rope, { theta, headSize, maxPositions, originalMaxPositions });
  rope.requireNeutral('partial_rotary_factor', 1);
  // Some YaRN releases carry `finetuned`, which only their own dynamic variant reads.
  rope.raw('finetuned');
  for (const key of rope.unaskedKeys()) rope.requireNeutral(key);

  // Rounded where PyTorch rounds: a model is trained with float32 angles, errors included.
  const frequency = (index: number): number => f32(1 / f32(f32(theta) ** f32((2 * index) / headSize)));
  const frequencies = Float32Array.from({ length: headSize / 2 }, (_, index) => scale(frequency(index), index));
  return { kind: 'rotary', frequencies, amplitude };
}

/** Both [tokens, head size]. The sine's first half is negated, so that rotating needs only a swap of halves. */
export function rotaryTables(
  { frequencies, amplitude }: RotaryPositions,
  positions: Int32Array,
): { cos: Float32Array; sin: Float32Array } {
  const half = frequencies.length;
  const cos = new Float32Array(positions.length * 2 * half);
  const sin = new Float32Array(cos.length);
  positions.forEach((position, token) => {
    for (let index = 0; index < half; index++) {
      const angle = f32(position * frequencies[index]);
      const at = token * 2 * half + index;
      cos[at] = cos[at + half] = Math.cos(angle) * amplitude;
      sin[at + half] = Math.sin(angle) * amplitude;
      sin[at] = -sin[at + half];
    }
  });
  return { cos, sin };
}
