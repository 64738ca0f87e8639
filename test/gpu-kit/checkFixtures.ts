// checkFixtures DEVICE SCORERS GROUP... holds the built scorer to PyTorch's stored values. The group "all" is every one.
// It prints a line of JSON for the counts, one for the device and one for each case, so a run that is cut short counts.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ScorerProcess } from '../../src/jobs/local/scorerProcess';
import { FIXTURE_GROUPS } from './fixtureCases';
import { scorerNeeds } from './scorerNeeds';

const [device, scorers, ...named] = process.argv.slice(2);
const groups = named.includes('all') ? Object.keys(FIXTURE_GROUPS) : named;
const waiting = groups.flatMap((group) => FIXTURE_GROUPS[group].map((each) => ({ ...each, group })));
const print = (line) => console.log(JSON.stringify(line));

/** One scorer takes many cases, since opening a device takes longer than most of them. */
async function open(needs, hardwareOnly = false) {
  const log = (text) => process.stderr.write(text);
  const scorer = new ScorerProcess({ ...needs, signal: new AbortController().signal, log });
  try {
    await scorer.request({ type: 'open', device, hardwareOnly });
    return scorer;
  } catch (error) {
    await scorer.stop();
    throw error;
  }
}

async function openFirst(needs) {
  try {
    return { scorer: await open(needs, true), software: false };
  } catch (error) {
    if (!error.message.includes('software')) throw error;
    return { scorer: await open(needs), software: true };
  }
}

async function setsFrom(scorer, job) {
  let result;
  await scorer.request({ type: 'score', job, deviceReason: 'requested explicitly' }, (event) => {
    result ??= event.result ?? event.analysis;
  });
  if (result.device.name !== device) throw new Error(`it was scored on ${result.device.name}`);
  return result.sets;
}

async function takeCases(needs, scorer?) {
  for (let next; (next = waiting.shift());) {
    const { group, name, job, check } = next;
    let sets;
    try {
      scorer ??= await open(needs);
      sets = await setsFrom(scorer, job());
      check(sets);
      print({ group, name });
    } catch (error) {
      print({ group, name, problem: error.message || String(error) });
      // A job that failed may have left its scorer unsound.
      if (!sets) scorer = await scorer?.stop();
    }
  }
  await scorer?.stop();
}

async function checkAll() {
  print({ counts: Object.fromEntries(groups.map((group) => [group, FIXTURE_GROUPS[group].length])) });
  const needs = await scorerNeeds(device);
  const { scorer, software } = await openFirst(needs);
  print({ software });
  await Promise.all(
    Array.from({ length: Number(scorers) }, (_, at) => takeCases(needs, at === 0 ? scorer : undefined)),
  );
}

// Sampled responses are cached for all devices alike, so each device needs a cache of its own.
const scratch = mkdtempSync(join(tmpdir(), 'runlens-fixtures-'));
Object.assign(process.env, { RUNLENS_SCRATCH: scratch, RUNLENS_CACHE: join(scratch, 'cache') });
void checkAll().finally(() => rmSync(scratch, { recursive: true, force: true }));
