// Rewrites the command reference in docs/cli.md from the built CLI's --help. An argument names another cli.js.
import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { ROOT } from './machine.mjs';

/**
 * @typedef {{ term: string, text: string }} Entry One argument, option or subcommand, with its description.
 * @typedef {{ name: string, usage: string, text: string, operands: Entry[], options: Entry[] }} Command
 */

const START = '<!-- Start of the part that scripts/cliReference.mjs generates. -->';
const END = '<!-- End of the generated part. -->';

/** @param {string} text */
const unwrapped = (text) => text.trim().replace(/\s+/g, ' ');

/**
 * An entry starts two spaces in, and its further lines are indented more.
 * @param {string} section
 * @returns {Entry[]}
 */
const entriesOf = (section) =>
  section
    .split(/\n {2}(?=\S)/)
    .slice(1)
    .map((entry) => {
      const [term, ...rest] = entry.split(/\s{2,}/);
      return { term: term.trim(), text: unwrapped(rest.join(' ')) };
    });

/** @param {Entry} option */
export const flagOf = ({ term }) => /--[\w-]+/.exec(term)?.[0] ?? term;

/**
 * The command that `words` name and all those below it, in the order of the help.
 * @param {string} cli
 * @param {string[]} words
 * @returns {Promise<Command[]>}
 */
export async function readCommands(cli = join(ROOT, 'dist/cli.js'), words = []) {
  const { stdout } = await promisify(execFile)(process.execPath, [cli, ...words, '--help']);
  const [usage, text, ...sections] = stdout.split(/\n\n(?=\S)/);
  const under = (/** @type {RegExp} */ title) => sections.filter((each) => title.test(each)).flatMap(entriesOf);
  const names = under(/^Commands:/).map(({ term }) => term.split(' ')[0]);
  const below = names.filter((name) => name !== 'help').map((name) => readCommands(cli, [...words, name]));
  const command = {
    name: ['runlens', ...words].join(' '),
    usage: usage.replace('Usage: ', ''),
    text: unwrapped(text),
    operands: under(/^Arguments:/),
    options: under(/^[^\n]*:\n {2}-/).filter((option) => flagOf(option) !== '--help'),
  };
  return [command, ...(await Promise.all(below)).flat()];
}

/**
 * For each flag, its most common form, if several commands have it in that form.
 * @param {Command[]} commands
 */
function sharedOptions(commands) {
  const all = commands.flatMap(({ options }) => options);
  const count = (/** @type {Entry} */ option) => all.filter((other) => isSame(option, other)).length;
  return [...new Set(all.map(flagOf))]
    .sort()
    .map((flag) => all.filter((option) => flagOf(option) === flag).sort((a, b) => count(b) - count(a))[0])
    .filter((option) => count(option) > 1);
}

/**
 * @param {Entry} a
 * @param {Entry} b
 */
const isSame = (a, b) => a.term === b.term && a.text === b.text;

/** @param {string} text */
const asProse = (text) =>
  text.replace(/[\\|*_<[]/g, '\\$&').replace(/(?<![\w-])--[a-z][a-z-]*/g, (flag) => `\`${flag}\``);

/** @param {Entry[]} entries */
function table(entries) {
  const rows = entries.map(({ term, text }) => `| \`${term.replaceAll('|', '\\|')}\` | ${asProse(text)} |`);
  return entries.length > 0 ? [['| Argument or option | Meaning |', '| --- | --- |', ...rows].join('\n')] : [];
}

/**
 * The reference, with the comments that enclose it.
 * @param {Command[]} commands
 */
export function cliReference(commands) {
  const shared = sharedOptions(commands);
  const isShared = (/** @type {Entry} */ option) => shared.some((other) => isSame(option, other));
  const blocks = commands.flatMap(({ name, usage, text, operands, options }) => {
    const flags = options.filter(isShared).map((option) => `\`${flagOf(option)}\``);
    return [
      `### ${name}`,
      `\`${usage}\``,
      asProse(text.replace(/^./, (first) => first.toUpperCase()).replace(/\.?$/, '.')),
      ...table([...operands, ...options.filter((option) => !isShared(option))]),
      ...(flags.length > 0 ? [`[Shared options](#shared-options): ${flags.join(', ')}.`] : []),
    ];
  });
  // Prettier would pad every row to the length of the longest description.
  const body = ['<!-- prettier-ignore-start -->', ...blocks, '### Shared options', ...table(shared)];
  return [START, ...body, '<!-- prettier-ignore-end -->', END].join('\n\n');
}

/**
 * @param {string} page
 * @param {string} reference
 */
export function withReference(page, reference) {
  const [start, end] = [page.indexOf(START), page.indexOf(END)];
  if (start < 0 || end < start) throw new Error(`docs/cli.md must contain "${START}" and then "${END}"`);
  return page.slice(0, start) + reference + page.slice(end + END.length);
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const file = join(ROOT, 'docs/cli.md');
  writeFileSync(file, withReference(readFileSync(file, 'utf8'), cliReference(await readCommands(process.argv[2]))));
}
