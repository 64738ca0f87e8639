import type { Command } from 'commander';
import { resolve } from 'node:path';
import { formatPercent } from '../../base/format';
import { toJson } from '../../base/json';
import { requireCheckpointFiles } from '../../checkpoints/checkpoint';
import type { LocalModel } from '../../checkpoints/locate';
import { runOf } from '../../checkpoints/runFolder';
import { expandHome } from '../../files/folders';
import { statOf } from '../../files/read';
import { PROJECT_FILE } from '../../jobs/projectSetups';
import type { SetupChoices } from '../../jobs/setup/choices';
import { namedSetup } from '../../jobs/setup/named';
import { referenceOf } from '../../jobs/setup/reference';
import { WEIGHTS_NOTE, type WeightChanges } from '../../results/analyses/result';
import { loadWeightChanges } from '../../store/analyses';
import { choice } from '../flags/parsers';
import { addReferenceFlags, terminalTeller, typedReference, type ReferenceFlags } from '../flags/reference';
import { printResult, warn } from '../output/terminal';
import { FORMATS, printable, recordsAsCsv, recordsAsTable, type Format } from '../output/text';
import { runInTerminal } from '../reporter';

function formatChanges({ checkpoint, reference, tensors }: WeightChanges, format: Format): string {
  if (format === 'json') return toJson({ checkpoint, reference, tensors }, 2);
  if (format === 'csv') return recordsAsCsv(tensors.map((tensor) => ({ ...tensor })));
  const records = tensors.map(({ module, layer, weights, relativeChange, shareChanged }) => ({
    module,
    layer,
    weights,
    'relative change': relativeChange,
    changed: formatPercent(shareChanged, 2),
  }));
  return [printable(`${checkpoint.name} vs ${reference.name}. ${WEIGHTS_NOTE}`), '', recordsAsTable(records, 1)].join(
    '\n',
  );
}

/** Finds the saved weight changes of a checkpoint that has been deleted. */
function savedChanges(run: string, checkpoint: string, wanted: SetupChoices['reference']): WeightChanges | undefined {
  const isWanted = ({ name, path }: WeightChanges['reference']): boolean =>
    !wanted ||
    ('path' in wanted
      ? path === wanted.path
      : name === wanted.text || path === resolve(wanted.folder, expandHome(wanted.text)));
  return loadWeightChanges(run, warn).find((each) => each.checkpoint.path === checkpoint && isWanted(each.reference));
}

async function weightsCommand(
  typed: string,
  options: ReferenceFlags & { format: Format; setup?: string },
  signal: AbortSignal,
): Promise<void> {
  const checkpoint = resolve(typed);
  const run = runOf(checkpoint);
  const named = options.setup === undefined ? undefined : namedSetup(options.setup, [run], 'kl', process.cwd());
  const choices = {
    asTrained: false,
    ...named?.choices,
    reference: typedReference(options) ?? named?.choices.reference,
  };
  const findReference = (): Promise<LocalModel> => referenceOf(choices, [checkpoint], terminalTeller(options, signal));
  // A setup that names no reference means the run's own, and not whichever was compared before.
  const saved = statOf(checkpoint)
    ? undefined
    : savedChanges(run, checkpoint, choices.reference ?? (named && (await findReference())));
  if (saved) return printResult(formatChanges(saved, options.format));
  requireCheckpointFiles(checkpoint);
  const reference = await findReference();
  const request = { kind: 'weights', checkpoint, reference, memoryBytes: null, device: 'cpu' } as const;
  const { analysis } = await runInTerminal(request, {}, signal);
  printResult(formatChanges(analysis as WeightChanges, options.format));
}

export function addWeightsCommand(program: Command, signal: AbortSignal): void {
  addReferenceFlags(program.command('weights'))
    .description("show how much each of a checkpoint's tensors differs from the reference; needs no data")
    .argument('<checkpoint>', 'a checkpoint folder')
    .option('--setup <name>', `use the reference model of this setup, from ${PROJECT_FILE} or saved for the run`)
    .addOption(choice('--format <format>', 'output format', FORMATS))
    .action((typed: string, options: Parameters<typeof weightsCommand>[1]) => weightsCommand(typed, options, signal));
}
