import { closeSync, existsSync, openSync, renameSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { fail, ROOT, run, TOOLS } from '../../scripts/machine.mjs';
import { inTurns, measure, median } from './measure.mjs';

const work = join(TOOLS, 'bench', 'logs');
const [events, jsonLines] = ['events.out.tfevents.0.bench', 'metrics.jsonl'].map((name) => join(work, name));
const opener = join(ROOT, 'dist/test/openLog.js');

/** verl's console: a row of 60 metrics a step, between progress bars and printed model output. */
function consoleLog(megabytes) {
  const file = join(work, `console-${megabytes}.log`);
  if (existsSync(file)) return file;
  const prefix = '\x1b[36m(TaskRunner pid=4242)\x1b[0m ';
  const keys = [
    'critic/score/mean',
    'actor/pg_loss',
    'actor/ppo_kl',
    ...Array.from({ length: 57 }, (_, index) => `actor/statistic_${index}`),
  ];
  const chatter =
    `${prefix}[response] Let me think: 12 + 30 = 42, and half of that is 21, so the answer is 21.\n`.repeat(20);
  const descriptor = openSync(`${file}.partial`, 'w');
  for (let [step, bytes] = [1, 0]; bytes < megabytes * 1e6; step++) {
    const row = keys.map((key, index) => `${key}:${Math.sin(step * 61 + index)}`).join(' - ');
    const bar = `${prefix}\rTraining Progress:   1%|▏         | ${step}/9999999 [10:00<99:00:00, 12.34s/it]\n`;
    bytes += writeSync(descriptor, `${chatter}${prefix}step:${step} - ${row}\n${bar}`);
  }
  closeSync(descriptor);
  renameSync(`${file}.partial`, file);
  return file;
}

/** Each is timed by its own clock, which leaves out starting Node or Python but not RunLens's worker thread. */
const ownFigures = async (program, args) => {
  const measured = await measure(program, args);
  return { ...measured, ...measured.output };
};

export async function benchLogs({ python, rounds }) {
  const { build } = await import('esbuild');
  await build({ entryPoints: [join(ROOT, 'test/bench/openLog.ts')], outfile: opener, bundle: true, platform: 'node' });
  if (!existsSync(jsonLines)) run(python, ['test/bench/log_peers.py', 'write', work]);
  const [small, large] = [100, 1000].map(consoleLog);
  const ours = (file) => () => ownFigures(process.execPath, [opener, 'time', file]);
  const theirs = (file) => () => ownFigures(python, ['test/bench/log_peers.py', 'read', file]);
  const results = await inTurns(rounds, {
    EventAccumulator: theirs(events),
    'RunLens, events': ours(events),
    'pandas.read_json': theirs(jsonLines),
    'RunLens, JSON Lines': ours(jsonLines),
    'RunLens, 100 MB console': ours(small),
    'RunLens, 1 GB console': ours(large),
  });

  const round = (value) => Number(value.toPrecision(3));
  const against = (peer, own) => {
    const [{ values }, { rows, columns }] = [results[peer][0], results[own][0]];
    if (values !== rows * columns) fail(`${peer} read ${values} values, and ${own} ${rows * columns}.`);
    const [theirTime, ourTime] = [peer, own].map((name) => median(results[name], 'seconds'));
    return {
      values,
      'peer, s': round(theirTime),
      'RunLens, s': round(ourTime),
      'speed ÷ peer': round(theirTime / ourTime),
    };
  };
  console.table({
    'Event file vs EventAccumulator': against('EventAccumulator', 'RunLens, events'),
    'JSON Lines vs pandas.read_json': against('pandas.read_json', 'RunLens, JSON Lines'),
  });

  const gigabyte = results['RunLens, 1 GB console'];
  const kept = await ownFigures(process.execPath, ['--expose-gc', opener, 'weigh', large]);
  console.table({
    '1 GB console log: values': kept.values,
    'first rows, s': round(median(gigabyte, 'firstRows')),
    'whole file, s': round(median(gigabyte, 'seconds')),
    'time ÷ that of 100 MB': round(median(gigabyte, 'seconds') / median(results['RunLens, 100 MB console'], 'seconds')),
    "the host's longest block, ms": round(Math.max(...gigabyte.map(({ longestBlockMs }) => longestBlockMs))),
    'bytes kept for each value': round(kept.bytes / kept.values),
    'peak of the whole process, MB': round(median(gigabyte, 'peak') / 2 ** 20),
  });
}
