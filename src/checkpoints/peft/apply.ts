import { inputError, type InputError } from '../../base/errors';
import { isRewardHeadWeight } from '../rewardHead';
import { keptWhole, transposed } from '../tensors/rearrange';
import {
  elementCount,
  sameShape,
  view,
  type ConfigAndTensors,
  type Tensor,
  type TensorSource,
} from '../tensors/tensor';
import { adaptExperts } from './experts';
import { commonName, nameInBase, withoutPeftPrefix } from './names';
import { MERGE_FIRST, type LoraOptions } from './options';
import { Targets } from './targets';
import { isTokenTable, untiedConfig, withBothTables, type TokenTables } from './tying';
import { lowRank, plusScaled, withColumnLengths, withRows } from './updates';

const LORA_TENSORS = {
  'lora_A.weight': 'a',
  'lora_B.weight': 'b',
  'lora_B.bias': 'bias',
  lora_embedding_A: 'embeddingA',
  lora_embedding_B: 'embeddingB',
  lora_magnitude_vector: 'magnitude',
  'lora_magnitude_vector.weight': 'magnitude',
  'token_adapter.trainable_tokens_delta': 'tokens',
} as const;
type LoraTensors = Partial<Record<(typeof LORA_TENSORS)[keyof typeof LORA_TENSORS], Tensor>>;

/** PEFT goes by the layer's class, whatever fan_in_fan_out says: GPT-2's Conv1D stores [inputs, outputs]. */
const CONV1D = /\.(c_attn|c_proj|c_fc)$/;

class Merger {
  readonly targets: Targets;
  /** Weights that the adapter holds whole. */
  private readonly replacements: [string, Tensor][] = [];
  private readonly modules = new Map<string, LoraTensors>();

  constructor(
    base: TensorSource,
    adapter: TensorSource,
    private readonly options: LoraOptions,
    private readonly modelType: unknown,
    private readonly tables: TokenTables | undefined,
  ) {
    const byExpert = [...adapter.keys()].some((name) => name.includes('.experts.'));
    this.targets = new Targets(options.file, base, byExpert);
    for (const [saved, tensor] of adapter) {
      if (tensor.kind === 'other') throw this.unhandled(`its weight ${saved} is stored as ${tensor.type}`);
      const name = withoutPeftPrefix(saved);
      const part = Object.entries(LORA_TENSORS).find(([end]) => name.endsWith(`.${end}`));
      const module = part && name.slice(0, -part[0].length - 1);
      if (module) this.modules.set(module, { ...this.modules.get(module), [part[1]]: tensor });
      else this.replacements.push([name, tensor]);
    }
  }

  private unhandled(cause: string): InputError {
    return inputError(this.options.file, cause, MERGE_FIRST);
  }

  private misfit(module: string): InputError {
    return this.targets.misfit(`the adapter's LoRA matrices for ${module} do not match the base model's shapes`);
  }

  private replace(name: string, tensor: Tensor, shared: boolean): void {
    // A reward model's head is new: its base is usually a language model.
    if (isRewardHeadWeight(name)) return this.targets.set(name, tensor);
    const from = isTokenTable(name) ? 1 : 0;
    if (!sameShape(this.targets.get(name).shape.slice(from), tensor.shape.slice(from)))
      throw this.targets.misfit(`the adapter's ${name} has a different shape from the base model's`);
    const tables = shared && this.tables?.tied && isTokenTable(name) ? this.tables : undefined;
    for (const each of tables ? [tables.embedding, tables.head] : [name]) this.targets.set(each, tensor);
  }

  /** A weight that replaces the base's own also changes its tied twin. A modules_to_save copy does not, and wins. */
  replaceWeights(): void {
    const isCopy = (name: string): boolean =>
      name.includes('.modules_to_save.') ||
      (name === nameInBase(name) && this.options.savesWhole(name.replace(/\.\w+$/, '')));
    for (const copies of [false, true]) {
      for (const [saved, tensor] of this.replacements.filter(([name]) => isCopy(name) === copies)) {
        const name = nameInBase(saved).replace('.modules_to_save.', '.');
        for (const [each, weight] of this.targets.splitExperts(name, tensor) ?? [[name, tensor] as const])
          this.replace(each, weight, !copies);
      }
    }
  }

  private addFactors(module: string, a: Tensor, b: Tensor, lora: LoraTensors): void {
    const { targets, options } = this;
    const name = `${module}.weight`;
    const base = targets.get(name);
    const { rank, scale } = options.sizeOf(options.targetsParameter(name) ? name : module);
    const inputsFirst = lora.embeddingA !== undefined || (this.modelType === 'gpt2' && CONV1D.test(module));
    const [outputs, inputs] = inputsFirst ? base.shape.toReversed() : base.shape;
    // A convolution's A has the shape of its kernel, which flattens to a matrix.
    const kernel = inputsFirst ? [inputs] : base.shape.slice(1);
    const fits =
      base.shape.length >= 2 &&
      sameShape(a.shape, [rank, ...kernel]) &&
      sameShape(b.shape, [outputs, rank, ...kernel.slice(1).fill(1)]) &&
      [lora.magnitude, lora.bias].every((vector) => !vector || elementCount(vector.shape) === outputs);
    if (!fits) throw this.misfit(module);
    if (options.dora !== (lora.magnitude !== undefined))
      throw this.unhandled(
        `use_dora is ${options.dora}, but ${module} has ${options.dora ? 'no' : 'a'} magnitude vector`,
      );
    const magnitude = lora.magnitude && view(lora.magnitude, 0, [outputs]);
    if (inputsFirst) {
      const sum = lowRank(base, { up: keptWhole(transposed(a)), down: transposed(b), scale });
      targets.set(name, magnitude ? withColumnLengths(sum, magnitude) : sum);
    } else {
      const width = elementCount(kernel);
      const factors = { up: view(b, 0, [outputs, rank]), down: view(a, 0, [rank, width]), scale };
      const sum = { ...lowRank(view(base, 0, [outputs, width]), factors), rowLengths: magnitude };
      targets.set(name, view(sum, 0, base.shape));
    }
    if (!lora.bias) return;
    const bias = targets.find(`${module}.bias`);
    if (!bias)
      throw inputError(
        options.file,
        `lora_bias adds a bias to ${module}, which has no bias in this architecture`,
        'Train without lora_bias',
      );
    targets.set(`${module}.bias`, plusScaled(bias, lora.bias, scale));
  }

  private replaceTokens(module: string, rows: Tensor): void {
    const [table, indices] = [this.targets.get(`${module}.weight`), this.options.tokensOf(module) ?? []];
    if (!sameShape(rows.shape, [indices.length, table.shape[1]]) || indices.some((index) => index >= table.shape[0]))
      throw this.targets.misfit(
        `the trained tokens of ${module} do not match trainable_token_indices or the base model`,
      );
    this.targets.set(`${module}.weight`, withRows(table, indices, rows));
  }

  updateModules(): void {
    const onStacks = [...this.modules].flatMap(([wrapped, { a, b }]) =>
      a && b && /\.experts(\.base_layer)*$/.test(wrapped) ? [{ a, b }] : [],
    );
    for (const [wrapped, { tokens, ...lora }] of this.modules) {
      // Each further parameter that PEFT targets in a module wraps it once more.
      const module = wrapped.replace(/(\.base_layer)+$/, '');
      if (tokens) this.replaceTokens(module, tokens);
      if (Object.keys(lora).length === 0) continue;
      const [a, b] = lora.embeddingA ? [lora.embeddingA, lora.embeddingB] : [lora.a, lora.b];
      const factors = [lora.a, lora.b, lora.embeddingA, lora.embeddingB].filter(Boolean);
      if (!a || !b || factors.length !== 2)
        throw this.unhandled(`the adapter does not have exactly one pair of LoRA matrices for ${module}`);
      if (!module.endsWith('.experts')) this.addFactors(module, a, b, lora);
      else if (lora.magnitude ?? lora.bias) throw this.misfit(module);
      else adaptExperts(this.targets, module, { a, b }, onStacks, this.options);
    }
  }

  /** Where PEFT keeps a tied head in step with the embedding, it may save the change under the embedding alone. */
  keepTied(): void {
    if (!this.tables?.tied) return;
    const loraOf = (table: string): LoraTensors | undefined =>
      [...this.modules].find(([module]) => commonName(`${module}.weight`) === commonName(table))?.[1];
    const { embedding, head } = this.tables;
    const headSaved = this.options.savesWhole(head.replace(/\.weight$/, ''));
    if (loraOf(embedding)?.tokens && !loraOf(head)?.tokens) {
      if (loraOf(head) ?? headSaved)
        throw this.unhandled(
          'the adapter trains both individual token embeddings and the output head that is tied to them',
        );
    } else if (!this.options.keepsTied || loraOf(head) || headSaved) return;
    this.targets.set(head, this.targets.get(embedding));
  }
}

/** Returns the model as PEFT runs it with the adapter on. Updates are merged lazily, a stage at a time. */
export function applyAdapter(base: ConfigAndTensors, adapter: TensorSource, options: LoraOptions): ConfigAndTensors {
  if (adapter.size === 0) throw inputError(options.file, 'the adapter has no weights', 'Save it again');
  const touchesTables = [...adapter.keys()].some((name) =>
    /\b(embed_(tokens|in|out)|(backbone|model)\.embeddings|wte|lm_head)\./.test(name),
  );
  const { tensors, tables } = touchesTables ? withBothTables(base) : { ...base, tables: undefined };
  const merger = new Merger(tensors, adapter, options, base.config.model_type, tables);
  merger.replaceWeights();
  merger.updateModules();
  merger.keepTied();
  const config = tables ? untiedConfig(base.config, merger.targets.get(tables.embedding).shape[0]) : base.config;
  const architectures = options.classifier && { architectures: [options.classifier] };
  return { config: { ...config, ...architectures }, tensors: merger.targets.result() };
}
