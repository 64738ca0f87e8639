import { alertsOf } from '../../src/metrics/alerts/alerts';
import { FAULTS } from './curveRuns';
import { runOf } from './runData';

/** A live run is checked again and again, and any one of those looks can raise a notification. */
const LIVE_LOOKS = 12;

function kindsIn({ rows, config }, share = 1) {
  const run = runOf(rows.slice(0, Math.ceil(share * rows.length)), {
    config,
    status: share < 1 ? 'running' : 'finished',
  });
  return alertsOf(run).map(({ kind }) => kind);
}

/** Counts the healthy runs that raise any alert, at their end and at any look, and the planted faults that are found. */
export function alertRates(makeRun, firstSeed, healthy, eachFault) {
  const rates = { healthy, atEnd: 0, live: 0, falseKinds: {}, eachFault, found: {} };
  let seed = firstSeed;
  for (let index = 0; index < healthy; index++) {
    const run = makeRun(seed++);
    const looks = Array.from({ length: LIVE_LOOKS }, (_, look) => kindsIn(run, (look + 1) / LIVE_LOOKS));
    rates.atEnd += Number(looks.at(-1).length > 0);
    rates.live += Number(looks.flat().length > 0);
    for (const kind of new Set(looks.flat())) rates.falseKinds[kind] = (rates.falseKinds[kind] ?? 0) + 1;
  }
  for (const fault of FAULTS)
    rates.found[fault] = Array.from({ length: eachFault }, () => kindsIn(makeRun(seed++, fault))).filter((kinds) =>
      kinds.includes(fault),
    ).length;
  return rates;
}
