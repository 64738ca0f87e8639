import { inputError } from '../base/errors';
import { Settings } from '../checkpoints/settings';
import type { Rotary } from './blocks';

const f32 = Math.fround;

interface RopeBasis {
  theta: number;
  /** How many of a head's dimensions rotate. */
  size: number;
  maxPositions: number;
  originalMaxPositions: () => number;
}

type Slowing = (frequency: number, index: number) => number;

/** How a RoPE type scales each frequency, and the amplitude that it gives the rotation. */
type RopeScaling = (
  rope: Settings,
  basis: RopeBasis,
) => { scale: Slowing; amplitude: number; long?: { beyond: number; scale: Slowing } };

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

function yarnGrowth(factor: number, weight: number): number {
  return factor <= 1 ? 1 : 0.1 * weight * Math.log(factor) + 1;
}

const yarn: RopeScaling = (rope, { theta, size, maxPositions, originalMaxPositions }) => {
  const context = originalMaxPositions();
  const factor = rope.number('factor', maxPositions / context);
  // In transformers a zero here means "not set".
  const optional = (key: string): number | undefined => (rope.raw(key) ? rope.number(key) : undefined);
  const indexTurning = (turns: number): number =>
    (size * Math.log(context / (turns * 2 * Math.PI))) / (2 * Math.log(theta));
  const [fast, slow] = [indexTurning(optional('beta_fast') ?? 32), indexTurning(optional('beta_slow') ?? 1)];
  const truncate = rope.flag('truncate', true);
  const first = Math.max(truncate ? Math.floor(fast) : fast, 0);
  const last = Math.min(truncate ? Math.ceil(slow) : slow, size - 1);

  const growth = (weight: number): number => yarnGrowth(factor, weight);
  const [own, overall] = [optional('mscale'), optional('mscale_all_dim')];
  const amplitude = rope.number('attention_factor', own && overall ? growth(own) / growth(overall) : growth(1));
  const servingFactor = rope.number('attn_factor', 1);
  if (servingFactor !== 1 && !rope.has('attention_factor')) {
    rope.warn(
      `transformers ignores the RoPE setting attn_factor, but vLLM applies it. RunLens follows transformers. To follow vLLM, add "attention_factor": ${Number((amplitude * servingFactor).toPrecision(12))} next to it in both models' configs`,
    );
  }
  return {
    scale: (frequency, index) => blend(frequency, factor, (index - first) / (last - first || 0.001)),
    amplitude,
  };
};

const longRope: RopeScaling = (rope, { size, maxPositions, originalMaxPositions }) => {
  const slowing = (key: string): Slowing => {
    const factors: unknown = rope.raw(key);
    if (
      !Array.isArray(factors) ||
      factors.length !== size / 2 ||
      !factors.every((each) => typeof each === 'number' && each > 0)
    )
      throw rope.invalid(key, `a list of ${size / 2} positive numbers`);
    return (frequency, index) => frequency / f32(factors[index] as number);
  };
  const beyond = originalMaxPositions();
  const factor = rope.number('factor', maxPositions / beyond);
  return {
    scale: slowing('short_factor'),
    amplitude: rope.number('attention_factor', Math.sqrt(1 + Math.log(Math.max(1, factor)) / Math.log(beyond))),
    long: { beyond, scale: slowing('long_factor') },
  };
};

/** Gemma 4 pairs all of a head's dimensions, but turns only the fastest of the pairs. */
const proportional: RopeScaling = (rope, { size }) => {
  const [turning, factor] = [
    Math.floor((rope.number('partial_rotary_factor', 1) * size) / 2),
    rope.number('factor', 1),
  ];
  return { scale: (frequency, index) => (index < turning ? frequency / factor : 0), amplitude: 1 };
};

const unscaled: RopeScaling = () => ({ scale: (frequency) => frequency, amplitude: 1 });

const SCALINGS = new Map<string, RopeScaling>(
  // Multimodal rope gives an image's tokens three positions. For text all three are the same.
  Object.entries({ default: unscaled, mrope: unscaled, linear, llama3, yarn, longrope: longRope, proportional }),
);

/** Keys that say nothing about text, or that only a release's own dynamic variant reads. */
const IDLE_KEYS = ['mrope_section', 'mrope_interleaved', 'finetuned'];

export interface RopeContext {
  headSize: number;
  maxPositions: number;
  /** These two are defaults for the RoPE section. A family without a `rotatedShare` rotates whole heads. */
  theta: number;
  rotatedShare?: number;
  adjacent?: Rotary['adjacent'];
  /** A family's own names for rope types. */
  aliases?: Record<string, string>;
  /** Whether the family reads `llama_4_scaling_beta`. */
  scalesQueries?: boolean;
}

function rotaryOf(config: Settings, rope: Settings, context: RopeContext): Rotary {
  const { headSize, maxPositions, rotatedShare, aliases = {} } = context;
  const theta = rope.number('rope_theta', context.theta);
  const type = rope.text('rope_type', rope.text('type', 'default'));
  const scaling = SCALINGS.get(Object.hasOwn(aliases, type) ? aliases[type] : type);
  if (!scaling) throw rope.unhandled(rope.has('rope_type') ? 'rope_type' : 'type');
  const pairsAll = scaling === proportional;
  if (rotatedShare === undefined && !pairsAll) rope.requireNeutral('partial_rotary_factor', 1);
  const size = pairsAll ? headSize : Math.floor(headSize * rope.number('partial_rotary_factor', rotatedShare ?? 1));
  if (size % 2 !== 0 || size < 2 || size > headSize) {
    throw inputError(
      config.file,
      `RoPE would rotate ${size} of each head's ${headSize} dimensions, but needs an even number from 2 up to the head size`,
      'Restore the original file',
    );
  }
  const originalKey = 'original_max_position_embeddings';
  const [outer, inner] = [config.has(originalKey), rope.has(originalKey)];
  const originalMaxPositions = (): number =>
    outer ? config.count(originalKey) : inner ? rope.count(originalKey) : maxPositions;
  const { scale, amplitude, long } = scaling(rope, { theta, size, maxPositions, originalMaxPositions });
  const queryScale = context.scalesQueries
    ? {
        beta: rope.raw('llama_4_scaling_beta') === 0 ? 0 : rope.number('llama_4_scaling_beta'),
        period: rope.count(originalKey),
      }
    : undefined;
  if (queryScale) rope.raw('max_position_embeddings');
  for (const key of rope.unaskedKeys()) if (!IDLE_KEYS.includes(key)) rope.requireNeutral(key);

  // Rounded where PyTorch rounds: a model is trained with float32 angles, errors included.
  const frequency = (index: number): number => f32(1 / f32(f32(theta) ** f32((2 * index) / size)));
  const frequenciesOf = (slow: Slowing): Float32Array =>
    Float32Array.from({ length: size / 2 }, (_, index) => slow(frequency(index), index));
  return {
    frequencies: frequenciesOf(scale),
    amplitude,
    adjacent: context.adjacent,
    long: long && { beyond: long.beyond, frequencies: frequenciesOf(long.scale) },
    queryScale,
  };
}

function newerOrOlder(config: Settings, current: Settings, context: RopeContext): Rotary {
  const legacy = config.section('rope_scaling');
  const theta = config.number('rope_theta', context.theta);
  if (legacy.unaskedKeys().length === 0) return rotaryOf(config, current, { ...context, theta });
  const differs = (key: string, value: number): boolean =>
    current.has(key) && current.number(key) !== legacy.number(key, value);
  if (differs('rope_theta', theta) || differs('partial_rotary_factor', context.rotatedShare ?? 1)) {
    throw config.unhandled('rope_scaling', 'It conflicts with rope_parameters: keep only one of the two');
  }
  return rotaryOf(config, legacy, { ...context, theta });
}

/** Reads rope settings as transformers 4 (`rope_scaling`, `rope_theta`) and 5 (`rope_parameters`) write them. */
export function readRope(config: Settings, context: RopeContext): Rotary {
  return newerOrOlder(config, config.section('rope_parameters'), context);
}

/** RoPE with the context's theta and no scaling. */
export function plainRope(config: Settings, context: RopeContext): Rotary {
  return rotaryOf(config, new Settings(config.file, {}), context);
}

/** For families whose sliding-window layers have their own RoPE, which transformers 4 leaves unscaled. */
export function readRopeByLayerType(
  config: Settings,
  context: RopeContext,
  windowedTheta: number,
): Record<'full' | 'windowed', Rotary> {
  const both = config.section('rope_parameters');
  const [full, windowed] = [both.section('full_attention'), both.section('sliding_attention')];
  for (const key of both.unaskedKeys()) both.requireNeutral(key);
  return {
    full: newerOrOlder(config, full, context),
    windowed: rotaryOf(config, windowed, { ...context, theta: windowedTheta }),
  };
}

/** DeepSeek's YaRN also multiplies all attention scores, by this. Call it once `readRope` has accepted the settings. */
export function yarnScoreFactor(config: Settings): number {
  const rope = ['rope_scaling', 'rope_parameters']
    .map((key) => config.section(key))
    .find((section) => section.unaskedKeys().length > 0);
  if (!rope || !(rope.raw('mscale') || rope.raw('mscale_all_dim'))) return 1;
  for (const [key, other] of [
    ['mscale', 'mscale_all_dim'],
    ['mscale_all_dim', 'mscale'],
  ]) {
    if (!rope.raw(other))
      throw rope.unhandled(
        key,
        `transformers and DeepSeek's code interpret it differently unless ${other} is also set, so set both`,
      );
  }
  return yarnGrowth(rope.number('factor'), rope.number('mscale_all_dim')) ** 2;
}
