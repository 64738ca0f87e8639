// Prints how often the alerts are right, on seeds that no test uses.
import { alertRates } from '../support/alertRates';
import { curveRun } from '../support/curveRuns';
import { roughRun } from '../support/roughRuns';

for (const [name, makeRun] of Object.entries({ smooth: curveRun, rough: roughRun })) {
  const { healthy, atEnd, live, falseKinds, eachFault, found } = alertRates(makeRun, 1_000_000, 400, 100);
  console.log(
    `\nAlerts on ${name} runs. Of ${healthy} healthy ones, ${atEnd} end with an alert and ${live} raise one while live.`,
  );
  if (live > 0) console.log(falseKinds);
  console.table(
    Object.fromEntries(Object.entries(found).map(([fault, count]) => [fault, { planted: eachFault, found: count }])),
  );
}
