import { dirname, join } from 'node:path';
import { namesIn } from '../files/read';

const DATA_FOLDER = /^(data|datasets?|sets|evals?|prompts)$/i;
const TRAINER_LOG = /^(trainer_log|logging|metrics|history|checkpoints|timing_spans)\.jsonl$/;
const MOST_FILES = 100;

/** JSON Lines files in the run, beside it, in `otherFolders`, and in their data folders. It never crawls deeper. */
export function nearbySets(run: string, otherFolders: string[]): string[] {
  const within = (folder: string, wanted: (name: string) => boolean): string[] =>
    namesIn(folder)
      .filter(wanted)
      .map((name) => join(folder, name));
  return [...new Set([run, dirname(run), ...otherFolders])]
    .flatMap((folder) => [folder, ...within(folder, (name) => DATA_FOLDER.test(name))])
    .flatMap((folder) => within(folder, (name) => /\.(jsonl|ndjson)$/i.test(name) && !TRAINER_LOG.test(name)))
    .slice(0, MOST_FILES);
}
