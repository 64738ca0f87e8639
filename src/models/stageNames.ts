/**
 * A stage's inputs and outputs. It takes T tokens of each of B texts, N = B · T rows in all, which may see P earlier
 * tokens. Scoring has one "text" of many tokens under a tree's mask; sampling has many texts of one token.
 */
export const STAGE = {
  /** [N, hidden] */
  hidden: 'hidden',
  /** The three numbers B, T and −1. */
  grid: 'grid',
  /** [N, 1, head], named after the first layer of the stage that rotates this way. */
  cos: (layer: number): string => `cos.${layer}`,
  sin: (layer: number): string => `sin.${layer}`,
  /** [B, 1, 1, T, P + T] */
  mask: (window: number): string => `mask.${window}`,
  /**
   * keys [B, heads, 1, head, P] and values [B, heads, 1, P, head] in, each [N, heads · head] out.
   * recent [B, taps − 1, channels] and state [B, value heads, key size, value size] in and out.
   */
  past: (layer: number, part: MemoryPart): string => `past.${layer}.${part}`,
  present: (layer: number, part: MemoryPart): string => `present.${layer}.${part}`,
  /** [N, hidden]. After a mixture it still lacks the routed experts' share. */
  result: 'result',
  /** After a mixture: [N, hidden] and [N, experts]. */
  expertInput: 'expertInput',
  routerLogits: 'routerLogits',
} as const;

export type MemoryPart = 'keys' | 'values' | 'recent' | 'state';
