// The kit's one command, which run.sh starts once it has joined the parts. docs/development.md describes it.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir, totalmem } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { fail, ROOT } from '../../scripts/machine.mjs';
import { adviceOnCuda, describeTorch, findTorch, librarySettings } from './box.mjs';
import { readFixtureLines } from './fixtureLines.mjs';
import { DOCTOR, fixturesOf, fixturesOn, formatReport } from './report.mjs';
import { SHAPES } from './shapes.mjs';
import { Steps } from './steps.mjs';
import { built, timeSampling, timeScoring } from './timing.mjs';

const USAGE = `Usage: sh run.sh [--report FILE] [--python FILE] [--devices cuda,webgpu,cpu] [--shape 7b|small]
  [--skip fixtures,scoring,sampling] [--minutes 8]`;
const [DEVICES, PARTS, MINUTES] = [['cuda', 'webgpu', 'cpu'], ['fixtures', 'scoring', 'sampling'], 8];
/** Of the minutes, what is left for writing the report and deleting the models. */
const SPARE_SHARE = 1 / 24;

function readFlags() {
  const text = (value) => ({ type: 'string', default: value });
  const options = {
    report: text('runlens-gpu-report.md'),
    python: { type: 'string' },
    devices: text(DEVICES.join()),
    shape: text('7b'),
    skip: text(''),
    minutes: text(String(MINUTES)),
  };
  try {
    const { values } = parseArgs({ options });
    const [devices, skip] = [values.devices.split(','), values.skip.split(',').filter(Boolean)];
    const areKnown = devices.every((name) => DEVICES.includes(name)) && skip.every((name) => PARTS.includes(name));
    if (!areKnown || !Object.hasOwn(SHAPES, values.shape) || !(values.minutes > 0)) fail(USAGE);
    const python = values.python?.includes('/') ? resolve(values.python) : values.python;
    return { ...values, devices, skip, python, report: resolve(values.report), minutes: Number(values.minutes) };
  } catch (error) {
    return fail(`${error.message}\n${USAGE}`);
  }
}

const flags = readFlags();
const isWanted = (part) => !flags.skip.includes(part);
const started = 1000 * process.env.RUNLENS_KIT_STARTED || Date.now();
const facts = {
  machine: [
    `The kit was built from ${readFileSync(join(ROOT, 'commit.txt'), 'utf8').trim()}.`,
    `The machine has ${availableParallelism()} cores (${cpus()[0]?.model}) and ${Math.round(totalmem() / 1e9)} GB of memory.`,
  ],
  notes: flags.skip.map((part) => `The kit was told to skip ${part}.`),
  rehearsal: flags.shape === '7b' ? [] : ['The models are not of the 7B shape.'],
  standIns: process.env.CUDA_RECORDER_DIR
    ? { cuda: "CUDA is the recorder's stand-in, whose values are the CPU's." }
    : {},
  shape: SHAPES[flags.shape],
  devices: flags.devices,
};
const writeReport = () => writeFileSync(flags.report, formatReport(facts, steps));
const interruption = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interruption.abort());
const steps = new Steps({
  deadline: started + 60_000 * flags.minutes * (1 - SPARE_SHARE),
  patience: flags.minutes / MINUTES,
  signal: interruption.signal,
  onStep({ name, state, seconds }) {
    console.error(`${name}: ${state}${seconds > 0 ? `, after ${seconds.toFixed(1)} s` : ''}.`);
    writeReport();
  },
});

/** The devices that are worth trying. One that the doctor finds wrong is tried, to show how wrong it is. */
async function askDoctor(torch) {
  const command = [process.execPath, built('cli.js'), 'doctor', '--format', 'json'];
  const { value: doctor } = await steps.run(DOCTOR, command, { limit: 60, statuses: [0, 1], read: (report) => report });
  if (!doctor) return flags.devices;
  if (!doctor.ok) facts.notes.push('The doctor found a fault, which its section shows.');
  facts.isFaulty = !doctor.ok;
  return flags.devices.filter((name) => {
    const tests = doctor.devices.filter(({ device }) => device === name);
    if (tests.some(({ state }) => state === 'works' || state === 'wrong')) return true;
    const why =
      name === 'cuda' && tests.length > 0 ? adviceOnCuda(torch, doctor) : `The doctor says why: ${tests[0]?.problem}.`;
    facts.notes.push(`The device ${name} cannot be used. ${why}`);
    return false;
  });
}

/** Whether the device opens. With the fixtures skipped, that is all that it checks. */
async function checkFixtures(device, deviceCount) {
  const scorers = Math.max(1, Math.min(4, Math.floor(availableParallelism() / deviceCount)));
  const args = [built('test/checkFixtures.js'), device, String(scorers), ...(isWanted('fixtures') ? ['all'] : [])];
  const { stdout } = await steps.run(fixturesOn(device), [process.execPath, ...args], { limit: 100 });
  const { software } = readFixtureLines(stdout);
  if (software) facts.standIns[device] = 'The adapter is a software one.';
  if (software === undefined)
    facts.notes.push(`The device ${device} did not open. The step "${fixturesOn(device)}" says why.`);
  return software !== undefined;
}

async function timeOn(device, torch, work) {
  const peerDevice = device !== 'cpu' && torch?.gpu ? 'cuda' : 'cpu';
  const python = torch?.transformers ? torch.python : undefined;
  facts.device = device;
  if (facts.standIns[device]) facts.rehearsal.push(facts.standIns[device]);
  if (device === 'cpu') facts.rehearsal.push('RunLens runs on the CPU.');
  if (python && peerDevice === 'cpu') facts.rehearsal.push('PyTorch runs on the CPU.');
  const setting = { work, device, python, peerDevice };
  if (isWanted('scoring')) await timeScoring(steps, setting, isWanted('sampling'));
  if (isWanted('sampling')) await timeSampling(steps, setting, facts.shape);
}

async function runKit(scratch) {
  const torch = await findTorch(steps, flags.python);
  facts.machine.push(describeTorch(torch));
  const folders = { RUNLENS_CACHE: join(scratch, 'cache'), RUNLENS_DATA: join(scratch, 'data'), TMPDIR: scratch };
  Object.assign(process.env, librarySettings(torch), folders, { HF_HUB_OFFLINE: '1', ORT_DISABLE_TELEMETRY: '1' });
  const usable = await askDoctor(torch);
  // A CPU would take hours over the 7B shape.
  const timeable = usable.filter((device) => device !== 'cpu' || flags.shape !== '7b');
  const work = join(scratch, 'work');
  const writing = [process.execPath, built('writeWork.mjs'), flags.shape, work];
  const isTimed = timeable.length > 0 && (isWanted('scoring') || isWanted('sampling'));
  const [written, ...opens] = await Promise.all([
    isTimed ? steps.run('Writing the models', writing, { limit: 120 }) : undefined,
    ...usable.map((device) => checkFixtures(device, usable.length)),
  ]);
  const device = timeable.find((name) => opens[usable.indexOf(name)]);
  if (!device) {
    facts.notes.push('No GPU opens, so nothing is timed.');
    facts.isFaulty = true;
  } else if (written?.state === 'done') await timeOn(device, torch, work);
}

try {
  writeReport();
} catch (error) {
  fail(`The report cannot be written (${error.message}). Name another place with --report.`);
}
const scratch = mkdtempSync(join(tmpdir(), 'runlens-kit-'));
try {
  await runKit(scratch);
  facts.isFinished = !interruption.signal.aborted;
} finally {
  facts.notes.push(`The kit took ${Math.round((Date.now() - started) / 1000)} seconds.`);
  writeReport();
  rmSync(scratch, { recursive: true, force: true });
}
const isWrong = fixturesOf(steps, flags.devices).some(({ wrong }) => wrong.length > 0);
console.log(readFileSync(flags.report, 'utf8').split('\n## Steps')[0]);
console.log(`The whole report is ${flags.report}`);
process.exitCode = isWrong || facts.isFaulty || steps.done.some(({ state }) => state !== 'done') ? 1 : 0;
