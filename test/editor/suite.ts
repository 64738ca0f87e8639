import Mocha from 'mocha';
import { writeFileSync } from 'node:fs';
import { TESTS } from './extension.test';

/** Called by VS Code. */
export async function run() {
  const mocha = new Mocha({ timeout: 90_000 });
  for (const [title, body] of Object.entries(TESTS)) mocha.suite.addTest(new Mocha.Test(title, body));
  const outcomes = [];
  await new Promise((resolve) =>
    mocha
      .run(resolve)
      .on('pass', ({ title }) => outcomes.push({ title }))
      .on('fail', ({ title }, error) => outcomes.push({ title, error: error.stack })),
  );
  writeFileSync(process.env.RUNLENS_TEST_REPORT, JSON.stringify(outcomes));
}
