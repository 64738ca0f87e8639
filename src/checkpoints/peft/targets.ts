import { inputError, type InputError } from '../../base/errors';
import { expertOf } from '../quantized/mxfp4';
import { joined, sliceRows, type Tensor, type TensorMap, type TensorSource } from '../tensors/tensor';
import { commonName } from './names';

const STACK = /^(.*\.experts)\.(gate_up_proj|up_proj|down_proj)$/;

/** The base's weights while an adapter is applied, found by whatever name the adapter has for them. */
export class Targets {
  private readonly tensors: TensorMap = new Map();
  private readonly namesInBase = new Map<string, string[]>();
  private readonly stacks = new Map<string, [string, Tensor][]>();
  private readonly changed = new Set<string>();
  /** gpt-oss's experts have gate and up in turns, as one weight. They alone have a stacked bias. */
  private readonly gateAndUp: string[];

  /** With `byExpert`, stacks of experts are split apart until `result` joins them again. */
  constructor(
    private readonly file: string,
    private readonly base: TensorSource,
    byExpert: boolean,
  ) {
    const inTurns = [...base.keys()].some((name) => name.endsWith('.experts.gate_up_proj_bias'));
    this.gateAndUp = inTurns ? ['gate_up_proj'] : ['gate_proj', 'up_proj'];
    for (const [name, tensor] of base) {
      const experts = byExpert && tensor.kind !== 'other' ? this.splitExperts(name, tensor) : undefined;
      if (experts) this.stacks.set(name, experts);
      for (const [each, weight] of experts ?? [[name, tensor] as const]) {
        this.tensors.set(each, weight);
        this.namesInBase.set(commonName(each), [...(this.namesInBase.get(commonName(each)) ?? []), each]);
      }
    }
  }

  /** The names that each expert's part of a stacked parameter goes by. */
  projectionsOf(parameter: string): string[] {
    return parameter === 'gate_up_proj' ? this.gateAndUp : [parameter];
  }

  /** Splits a stack of experts into each one's weights, under their usual names. Undefined for any other tensor. */
  splitExperts(name: string, stack: Tensor): [string, Tensor][] | undefined {
    const [, module, parameter] = STACK.exec(name) ?? [];
    if (!module || stack.shape.length !== 3) return undefined;
    const projections = this.projectionsOf(parameter);
    const rows = stack.shape[1] / projections.length;
    if (!Number.isInteger(rows)) return undefined;
    return Array.from({ length: stack.shape[0] }, (_, expert) => expertOf(stack, expert)).flatMap((entry, expert) =>
      projections.map((projection, index): [string, Tensor] => [
        `${module}.${expert}.${projection}.weight`,
        projections.length === 1 ? entry : sliceRows(entry, index * rows, rows),
      ]),
    );
  }

  misfit(cause: string): InputError {
    return inputError(
      this.file,
      cause,
      'Check that base_model_name_or_path names the model that the adapter was trained on',
    );
  }

  private resolve(name: string): string | undefined {
    const names = this.namesInBase.get(commonName(name)) ?? [];
    if (names.length <= 1) return names[0];
    if (names.includes(name)) return name;
    throw this.misfit(`the adapter's ${name} could refer to ${names.join(' or ')} in the base model`);
  }

  find(name: string): Tensor | undefined {
    const tensor = this.tensors.get(this.resolve(name) ?? '');
    if (tensor?.kind !== 'other') return tensor;
    throw this.misfit(`the adapter changes ${name}, which the base model stores as ${tensor.type}`);
  }

  get(name: string): Tensor {
    const tensor = this.find(name);
    if (tensor) return tensor;
    throw this.misfit(`the adapter changes ${name}, which the base model does not have`);
  }

  set(name: string, tensor: Tensor): void {
    const own = this.resolve(name) ?? name;
    this.tensors.set(own, tensor);
    this.namesInBase.set(commonName(own), this.namesInBase.get(commonName(own)) ?? [own]);
    this.changed.add(own);
  }

  result(): TensorMap {
    const tensors = new Map(this.base);
    const left = new Set(this.changed);
    for (const [name, experts] of this.stacks) {
      if (experts.filter(([each]) => left.delete(each)).length === 0) continue;
      const parts = experts.map(([each]) => this.get(each));
      tensors.set(name, joined(parts, this.base.get(name)?.shape ?? []));
    }
    for (const name of left) tensors.set(name, this.get(name));
    return tensors;
  }
}
