import { inputError } from '../base/errors';
import { CHECK_CONFIG } from '../checkpoints/settings';
import { sameShape, sameValues, type Tensor, type TensorSource } from '../checkpoints/tensors/tensor';
import type { Head } from './blocks';

export const HEAD_WEIGHT = 'lm_head.weight';

/** Hands a family its weights by name and shape, and knows which were never asked for. */
export class Weights {
  private readonly unused: Set<string>;
  private readonly prefix: string;

  /** `bodyPrefix` ("model.", say) is absent from checkpoints saved without their head class. */
  constructor(
    private readonly folder: string,
    private readonly tensors: TensorSource,
    bodyPrefix: string | string[],
  ) {
    this.unused = new Set(tensors.keys());
    this.prefix = [bodyPrefix].flat().find((prefix) => [...this.unused].some((name) => name.startsWith(prefix))) ?? '';
  }

  has(name: string): boolean {
    return this.tensors.has(this.prefix + name);
  }

  hasWithShape(name: string, shape: number[]): boolean {
    return sameShape(this.tensors.get(this.prefix + name)?.shape ?? [], shape);
  }

  take(name: string, shape: number[]): Tensor {
    return this.takeExactly(this.prefix + name, shape);
  }

  /** Marks a module's weights as known to have no effect on the logits. */
  leaveUnread(module: string): void {
    for (const name of this.unused) if (name.startsWith(`${this.prefix}${module}.`)) this.unused.delete(name);
  }

  /** `olderHeadName` is what transformers 4 calls the head, where that differs. */
  embeddingAndHead(
    name: string,
    shape: number[],
    tied: boolean,
    olderHeadName = HEAD_WEIGHT,
  ): { embedding: Tensor; head: Head } {
    const headName = this.tensors.has(HEAD_WEIGHT) ? HEAD_WEIGHT : olderHeadName;
    const embeddingName = this.prefix + name;
    if (!tied)
      return { embedding: this.takeExactly(embeddingName, shape), head: { weight: this.takeExactly(headName, shape) } };
    // A checkpoint may hold either name of a tied pair, or both.
    const saved = [embeddingName, headName].filter((candidate) => this.tensors.has(candidate));
    const [shared, ...copies] = (saved.length > 0 ? saved : [embeddingName]).map((found) =>
      this.takeExactly(found, shape),
    );
    if (!copies.every((copy) => sameValues(shared, copy))) {
      throw inputError(
        this.folder,
        `config.json ties the output head to the embedding, but ${headName} has different values`,
        'Set tie_word_embeddings to false if the head was trained separately',
      );
    }
    return { embedding: shared, head: { weight: shared } };
  }

  /** `buffers` matches entries that old versions saved but that hold no learned value. */
  requireAllUsed(buffers: RegExp): void {
    const left = [...this.unused].filter((name) => !buffers.test(name));
    if (left.length === 0) return;
    const more = left.length > 1 ? ` (and ${left.length - 1} more)` : '';
    throw inputError(
      this.folder,
      `the weight ${left[0]}${more} is not used by the architecture in config.json`,
      CHECK_CONFIG,
    );
  }

  private takeExactly(name: string, shape: number[]): Tensor {
    const tensor = this.tensors.get(name);
    if (!tensor) throw inputError(this.folder, `the weight ${name} is missing`, CHECK_CONFIG);
    if (tensor.kind === 'other') {
      throw inputError(
        this.folder,
        `the weight ${name} is stored as ${tensor.type}`,
        'Save it as bfloat16, float16 or float32',
      );
    }
    if (!sameShape(tensor.shape, shape)) {
      const cause = `the weight ${name} has shape [${tensor.shape.join(', ')}], but config.json implies [${shape.join(', ')}]`;
      throw inputError(this.folder, cause, CHECK_CONFIG);
    }
    this.unused.delete(name);
    return tensor;
  }
}
