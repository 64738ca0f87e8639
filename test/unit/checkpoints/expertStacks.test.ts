// gpt-oss's stacked experts: their MXFP4 bytes, and which way round an adapter's factors lie.
import fc from 'fast-check';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { openCheckpoint } from '../../../src/checkpoints/checkpoint';
import { readFloats, readRange } from '../../../src/checkpoints/tensors/tensor';
import { decodingBytes } from '../../../src/engine/memoryNeeds';
import { openModels } from '../../../src/engine/openModels';
import { bytesAsStored } from '../../../src/models/graph/graphWeights';
import { copyAdapted, copyFamily, familyCase } from '../../support/families';
import { editJson, expectPyTorchValues, score } from '../../support/helpers';
import { editWeights, floats } from '../../support/safetensors';

const STACK = 'model.layers.0.mlp.experts.gate_up_proj';
const bytes = (shape, values) => ({ dtype: 'U8', shape, bytes: Buffer.from(values) });

describe('MXFP4', () => {
  test('any range of a stack is its levels times their powers of two', () => {
    const [experts, outputs, blocks] = [2, 3, 2];
    const count = experts * outputs * blocks;
    const { base } = copyFamily('gpt-oss');
    const property = fc.property(
      fc.uint8Array({ minLength: 16 * count, maxLength: 16 * count }),
      fc.uint8Array({ minLength: count, maxLength: count, min: 100, max: 140 }),
      fc.nat(32 * count - 1),
      fc.nat(),
      (codes, exponents, start, length) => {
        editWeights(base, (tensors) => {
          tensors[`${STACK}_blocks`] = bytes([experts, outputs, blocks, 16], codes);
          tensors[`${STACK}_scales`] = bytes([experts, outputs, blocks], exponents);
        });
        const wanted = Array.from({ length: 1 + (length % (32 * count - start)) }, (_, offset) => {
          const [row, output] = [Math.floor((start + offset) / outputs), (start + offset) % outputs];
          const at = (Math.floor(row / 64) * outputs + output) * 64 + (row % 64);
          // A sign, two bits of exponent and one of fraction.
          const code = (codes[at >> 1] >> (4 * (at % 2))) & 15;
          const [exponent, fraction] = [(code >> 1) & 3, (code & 1) / 2];
          const size = exponent === 0 ? fraction : (1 + fraction) * 2 ** (exponent - 1);
          return (code & 8 ? -size : size) * 2 ** (exponents[at >> 5] - 127);
        });
        expect([...readRange(openCheckpoint(base).tensors.get(STACK), start, wanted.length)]).toEqual(wanted);
      },
    );
    fc.assert(property, { numRuns: 20 });
  });

  test('a GPU holds only the bytes, also under an adapter, and the host decodes nothing for it', () => {
    const { base, checkpoint } = copyAdapted('gpt-oss', 'experts');
    const { reference, checkpoints } = openModels([checkpoint], base);
    const [plain, adapted] = [reference, checkpoints[0]].map(
      ({ decoder }) => decoder.layers[0].feedForward.experts[1].up.weight,
    );
    expect([plain, adapted.base].map(bytesAsStored)).toEqual([64 * 17, 64 * 17]);
    expect(decodingBytes([plain])).toBe(0);
  });

  test('a checkpoint in bfloat16 may keep the quantization settings of its base', async () => {
    const { checkpoint, job } = copyFamily('gpt-oss');
    editJson(join(checkpoint, 'config.json'), { quantization_config: { quant_method: 'mxfp4' } });
    expectPyTorchValues((await score(job)).samples, familyCase('gpt-oss').samples);
  });

  test.each([
    ['missing', (tensors) => delete tensors[`${STACK}_scales`], /gate_up_proj does not match its scales/],
    ['misshapen', (tensors) => (tensors[`${STACK}_scales`].shape = [4, 32, 2]), /does not match its scales/],
    ['NaN', (tensors) => tensors[`${STACK}_scales`].bytes.fill(255), /NaN or infinite/],
  ])('scales that are %s are refused', async (_, spoil, message) => {
    const { base, job } = copyFamily('gpt-oss');
    editWeights(base, spoil);
    await expect(score(job)).rejects.toThrow(message);
  });
});

describe("an adapter on gpt-oss's experts", () => {
  const [EXPERTS, RANK] = [4, 2];
  const editAdapter = (folder, edit) => editWeights(folder, edit, { name: 'adapter_model.safetensors' });
  const stacksOf = (folder) =>
    [STACK, STACK.replace('gate_up', 'down')].map((name) => readFloats(openCheckpoint(folder).tensors.get(name)));

  test('gives the same weights with its factors the other way round, as under transformers 4', () => {
    const { checkpoint } = copyAdapted('gpt-oss', 'experts');
    const wanted = stacksOf(checkpoint);
    editAdapter(checkpoint, (tensors) => {
      for (const name of Object.keys(tensors).filter((each) => /experts.*lora_A/.test(each))) {
        const [a, b] = [name, name.replace('lora_A', 'lora_B')].map((each) => tensors[each]);
        const [inputs, outputs, width] = [a.shape[1], b.shape[0], EXPERTS * RANK];
        const built = (shape, from, placeOf) =>
          floats(
            shape,
            Array.from({ length: shape[0] * shape[1] }, (_, at) =>
              from.bytes.readFloatLE(4 * placeOf(Math.floor(at / shape[1]), at % shape[1])),
            ),
          );
        tensors[name] = built(
          [width, outputs],
          b,
          (row, column) => column * width + (row % RANK) * EXPERTS + Math.floor(row / RANK),
        );
        tensors[name.replace('lora_A', 'lora_B')] = built(
          [inputs, width],
          a,
          (row, column) => ((column % EXPERTS) * RANK + Math.floor(column / EXPERTS)) * inputs + row,
        );
      }
    });
    expect(stacksOf(checkpoint)).toEqual(wanted);
  });

  test('is refused if it has only square factors, unless its PEFT had just one way round', () => {
    const { checkpoint } = copyAdapted('gpt-oss', 'experts');
    const [, wanted] = stacksOf(checkpoint);
    editAdapter(checkpoint, (tensors) => {
      for (const name of Object.keys(tensors)) if (name.includes('experts.base_layer')) delete tensors[name];
    });
    expect(() => stacksOf(checkpoint)).toThrow(/may or may not be transposed.*version of transformers/);
    editJson(join(checkpoint, 'adapter_config.json'), { peft_version: '0.18.0' });
    expect(stacksOf(checkpoint)[1]).toEqual(wanted);
  });
});
