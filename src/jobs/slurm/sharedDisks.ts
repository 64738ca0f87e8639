import { statfsSync } from 'node:fs';
import { homedir } from 'node:os';
import { statOf } from '../../files/read';
import { otherInputsOf } from '../../protocol/jobs';
import type { Programs } from '../commandLine';
import { cudaFoldersOf, type SlurmJob } from './jobList';

/** Linux's magic numbers for ext4, XFS, Btrfs, ZFS, tmpfs and overlayfs. */
const LOCAL_FILE_SYSTEMS = [0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0x01021994, 0x794c7630];
const LOOPBACK = /^(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\])$/;

/** This is only a warning, since every node may have the same files installed. */
export function warningsOfLocalDisks(slurmJob: SlurmJob, { node, cli }: Programs): string[] {
  const { job, run } = slurmJob;
  const shared = [run, homedir()].map((folder) => statOf(folder)?.dev);
  const needed = [node, cli, ...job.checkpoints, ...otherInputsOf(job)];
  const server = job.kind === 'kl' && job.samplerUrl ? new URL(job.samplerUrl) : undefined;
  const ofServer =
    server && LOOPBACK.test(server.hostname)
      ? [
          `On a compute node, ${server.origin} refers to that node itself. Use the server's host name, unless the server runs on the compute node.`,
        ]
      : [];
  return [...new Set([...needed, ...cudaFoldersOf(slurmJob)])]
    .filter((path) => {
      const device = statOf(path)?.dev;
      return device !== undefined && !shared.includes(device) && LOCAL_FILE_SYSTEMS.includes(statfsSync(path).type);
    })
    .map((path) => `${path} is on this machine's local disk, so compute nodes may not be able to read it.`)
    .concat(ofServer);
}
