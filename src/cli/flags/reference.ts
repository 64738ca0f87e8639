import type { Command } from 'commander';
import { formatSize } from '../../base/format';
import { describeSize, download, planDownload } from '../../checkpoints/hub/download';
import type { NamedReference, Teller } from '../../jobs/setup/choices';
import { note, showStatus, warn } from '../output/terminal';

export interface ReferenceFlags {
  ref?: string;
  download?: boolean;
  asTrained?: boolean;
}

export function addReferenceFlags(command: Command): Command {
  return command
    .option(
      '--ref <model>',
      "reference model: a folder, or a Hugging Face id with an optional @revision (default: the reference named in the run's files)",
    )
    .option('--download', 'download the reference model if it is not in the Hugging Face cache');
}

export function typedReference({ ref }: ReferenceFlags): NamedReference | undefined {
  return ref === undefined ? undefined : { text: ref, folder: process.cwd() };
}

export function terminalTeller(flags: ReferenceFlags, signal: AbortSignal): Teller {
  const fetchModel = async (name: string): Promise<string> => {
    const waiting = { signal, onWait: note };
    const plan = await planDownload(name, waiting);
    note(`Downloading ${name} (${describeSize(plan)})`);
    return download(plan, waiting, (done) => showStatus(`${formatSize(done)} of ${formatSize(plan.bytes)}`));
  };
  return { note, warn, download: flags.download ? fetchModel : undefined };
}
