// node test/editor/soak.mjs [MINUTES]: follows a fast-growing log while views open and close. It needs Linux and a build.
import { runInEditor } from './inEditor.mjs';

/** A value takes 8 bytes, and its array may be twice as long as it is full. The rest is for steps and rows' lines. */
const MOST_BYTES_A_VALUE = 32;
const SLACK_MB = 15;

const minutes = Number(process.argv[2] ?? 10);
const { error, rounds, during, before, after } = await runInEditor('soakSuite', {
  timeout: (minutes + 10) * 60_000,
  variables: { RUNLENS_SOAK_MINUTES: String(minutes) },
});
if (error) throw new Error(error);
console.log(`Views were opened and closed ${rounds} times.`);
console.table(during);
console.table({ before, after });

const { values, hostMb, workerMb } = during.at(-1);
const bytesAValue = ((hostMb + workerMb - before.hostMb - before.workerMb - SLACK_MB) * 2 ** 20) / values;
const faults = [
  ...(bytesAValue > MOST_BYTES_A_VALUE ? [`Memory grew by ${bytesAValue.toFixed(1)} bytes a value.`] : []),
  ...Object.keys(before)
    .filter((key) => after[key] > before[key] + (key.endsWith('Mb') ? SLACK_MB : 0))
    .map((key) => `Left behind: ${key} went from ${before[key]} to ${after[key]}.`),
];
console.log(faults.join('\n') || 'Memory followed the data, and nothing was left behind.');
process.exitCode = faults.length > 0 ? 1 : 0;
