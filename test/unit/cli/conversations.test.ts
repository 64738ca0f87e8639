import { parse } from 'csv-parse/sync';
import { beforeAll, expect, test } from 'vitest';
import { sum } from '../../../src/base/statistics';
import { agentRun } from '../../support/agentRun';
import { copySample, expectClose, runCli } from '../../support/helpers';

let args: string[];

async function printed(command: string, ...flags: string[]): Promise<string> {
  const { status, stdout, stderr } = await runCli([command, args[1], ...flags]);
  expect(status, stderr).toBe(0);
  return stdout;
}

beforeAll(async () => {
  args = agentRun(copySample());
  await printed('kl', ...args.slice(2));
});

test("the breakdown of a conversation's KL is that of its tokens, cut at the markers", async () => {
  const { texts } = JSON.parse(await printed('tokens', '--sample', '1', '--format', 'json'));
  const wanted: Record<string, number[]> = {};
  for (const [turn, tokens] of texts.entries()) {
    let before = '';
    for (const { text, scores } of tokens.filter((token) => token.scores)) {
      const part = !before.includes('</think>\n') ? 'reasoning' : turn === 0 ? 'tool call' : 'answer';
      for (const key of [part, turn + 1]) (wanted[key] ??= []).push(scores.kl);
      before += text;
    }
  }
  const rows = parse<Record<string, string>>(await printed('distribution', '--format', 'csv'), {
    columns: true,
  }).filter(({ share }) => share);
  expect(rows.map(({ part, turn }) => part || turn)).toEqual(['reasoning', 'tool call', 'answer', '1', '2', '3']);
  const whole = sum([1, 2, 3].flatMap((turn) => wanted[turn]));
  for (const { part, turn, tokens, value, share } of rows) {
    const values = wanted[part || turn];
    expect(Number(tokens)).toBe(values.length);
    expectClose(Number(value), sum(values) / values.length, 1e-6);
    expectClose(Number(share), sum(values) / whole, 1e-6);
  }
});

test('runlens tokens prints a conversation as a transcript', async () => {
  const text = await printed('tokens', '--sample', '1');
  expect(text.match(/^(==|--) [^:\n]*/gm)?.join(' ')).toBe(
    '== system == user == assistant, turn 1 -- reasoning -- tool call == tool == assistant, turn 2 -- reasoning -- answer == user == assistant, turn 3 -- reasoning -- answer == Tokens with the highest values',
  );
  expect(text.split('What is 12 + 30?')).toHaveLength(2);
  expect(text).toContain('\n| It is 43.');
  expect(text).not.toContain('The last rule');
});
