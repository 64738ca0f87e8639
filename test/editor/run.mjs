import { runInEditor } from './inEditor.mjs';

const outcomes = await runInEditor('suite', { timeout: 300_000 });
for (const { title, error } of outcomes) console.log(error ? `  ✗ ${title}\n${error}` : `  ✓ ${title}`);
const failed = outcomes.filter(({ error }) => error).length;
console.log(`${outcomes.length - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 || outcomes.length === 0 ? 1 : 0;
