import fc from 'fast-check';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { InputError } from '../../../src/base/errors';
import { readRunData } from '../../../src/cli/readRuns';
import { parseToml } from '../../../src/files/toml';
import { readEventArguments } from '../../../src/logs/formats/tensorboard/arguments';
import { readWandbLaunch } from '../../../src/logs/formats/wandb/launch';
import { printedPaths } from '../../../src/runs/assembly/printedPaths';
import { statementsIn, STATING_SECTIONS } from '../../../src/runs/assembly/statements';
import { readConfigFile } from '../../../src/runs/config/configFiles';
import { settingsOfRun } from '../../../src/runs/config/runConfig';
import { FIXTURES, scratchFolder, write } from '../../support/helpers';
import { eventFile, wandbFile, writeFiles } from '../../support/projects';

const seeded = { seed: 1, numRuns: 200 };
const textOf = (...pieces) => fc.string({ unit: fc.constantFrom(...pieces), maxLength: 30, size: 'max' });
const leaf = fc.oneof(fc.string(), fc.integer(), fc.boolean());
const key = fc.stringMatching(/^[a-z][a-z_]{0,5}$/);

describe('TOML', () => {
  test('that is broken is refused with its line', () => {
    expect(() => parseToml('a = 1\nb = \n', 'a.toml')).toThrow(/a\.toml:2: this file is not valid TOML/);
  });

  test('is either read or refused', () => {
    const check = (text) => {
      try {
        expect(parseToml(text, 'a')).toBeTypeOf('object');
      } catch (error) {
        expect(error).toBeInstanceOf(InputError);
      }
    };
    fc.assert(fc.property(textOf('a=', '[[a]]', '[a]', '"""', ...'[]{},."\'\\\n#1a'), check), {
      ...seeded,
      numRuns: 2000,
    });
  });

  test("gives prime-rl's settings for its folder of weights", () => {
    const root = writeFiles(scratchFolder(), {
      'configs/trainer.toml': '[model]\nname = "a/b"\n',
      'logs/orchestrator.log': '',
      'weights/step_2/config.json': '{"model_type": "qwen2"}',
    });
    expect(settingsOfRun(join(root, 'weights'))).toMatchObject([{ settings: { model: { name: 'a/b' } } }]);
  });
});

describe("a tracker's copy of the settings", () => {
  test('is what the real writers recorded', () => {
    const read = (name) => readFileSync(join(FIXTURES, 'logs/structured/hf-run', name));
    const wanted = { run_name: 'tiny', max_steps: 12 };
    expect(readWandbLaunch(read('wandb/offline-run-20261225_060047-rriaxclx/run-rriaxclx.wandb'))).toMatchObject({
      name: 'tiny',
      config: wanted,
    });
    expect(
      readEventArguments(read('runs/Dec25_06-00-47_host/events.out.tfevents.1798178447.host.23353.0')),
    ).toMatchObject(wanted);
  });

  test('is whole or absent, wherever the file is cut', () => {
    const check = (config, cut) => {
      const [wandb, events] = [wandbFile({ config }), eventFile('a', {}, config)];
      expect([readWandbLaunch(wandb).config, readEventArguments(events)]).toEqual([config, config]);
      expect(readWandbLaunch(wandb.subarray(0, cut % wandb.length)).config).toEqual({});
      expect(readEventArguments(events.subarray(0, cut % events.length))).toBeUndefined();
    };
    fc.assert(fc.property(fc.dictionary(key, leaf), fc.nat(), check), seeded);
  });
});

test('a config states the same when only some of its sections are parsed', () => {
  const file = join(scratchFolder(), 'config.yaml');
  const check = (others, name) => {
    const config = { ...others, Exp: { name }, trainer: { project_name: 'p', experiment_name: '${Exp.name}' } };
    const [brief, whole] = [STATING_SECTIONS, undefined].map((sections) =>
      statementsIn(readConfigFile(write(file, stringify(config)), sections).settings),
    );
    expect(brief).toEqual(whole);
    expect(brief.output.path).toBe(join('checkpoints/p', `x${name.slice(1)}`));
  };
  const others = fc.dictionary(key, fc.oneof(leaf, fc.array(leaf), fc.dictionary(key, leaf)));
  fc.assert(fc.property(others, fc.stringMatching(/^x[a-z]{0,5}$/), check), { ...seeded, numRuns: 50 });
});

test('a folder whose name only the trainer could resolve is no evidence', () => {
  const trainer = { project_name: 'p', experiment_name: 'e', default_local_dir: '${oc.env:OUT}/e' };
  expect(statementsIn([{ trainer }]).output).toBeUndefined();
});

test('a printed path is found among any other lines', () => {
  const noise = textOf('Saving ', 'Resuming ', 'run-', '\x1b[0m', '\r', '\n', '/', ' ', '\0', 'é');
  const folder = fc.stringMatching(/^\/?[a-zé][a-zé .-]{0,8}[a-z](\/[A-Z]{1,5}){0,3}$/);
  const check = (before, path, end, after) => {
    const text = `${before}\n\x1b[36m(TaskRunner pid=1)\x1b[0m local_global_step_folder: ${path}/global_step_5${end}${after}`;
    expect(printedPaths(text).savedIn).toEqual([path]);
  };
  fc.assert(fc.property(noise, folder, fc.constantFrom('\n', '\r\n', '\r'), noise, check), seeded);
});

test("OpenRLHF's W&B key is hidden", async () => {
  const log = "namespace(logger=namespace(wandb=namespace(key='abc')), train=namespace(seed=1))\n";
  const { config } = await readRunData(write(join(scratchFolder(), 'a.log'), log), [], new AbortController().signal);
  expect(Object.fromEntries(config.values)).toEqual({ 'logger.wandb.key': '(hidden)', 'train.seed': '1' });
});
