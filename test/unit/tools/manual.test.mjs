import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { cliReference, flagOf, readCommands, withReference } from '../../../scripts/cliReference.mjs';
import { inProse, slugOf } from '../../../scripts/extensionPage.mjs';
import { copySample, readJson, ROOT, runCli, write } from '../../support/helpers';

const read = (file) => readFileSync(join(ROOT, file), 'utf8');
const DOCS = readdirSync(join(ROOT, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : []));
const PAGES = ['README.md', ...DOCS];
const found = (text, pattern) => [...text.matchAll(pattern)].map(([, first]) => first);

/** A page without its fenced code. */
function proseOf(page) {
  const parts = [];
  inProse(read(page), (prose) => (parts.push(prose), prose));
  return parts.join('');
}

/** Each `runlens …` line in a page's shell blocks, as its words after "runlens". */
function examplesIn(page) {
  const code = found(read(page), /^ *```(?:sh|console)\n([^]*?)^ *```$/gm).join('');
  return found(code.replaceAll('\\\n', ' '), /^(?:\$ )?runlens (.*)/gm).map(wordsOf);
}

const wordsOf = (line) => line.match(/'[^']*'|\S+/g).map((word) => word.replace(/^'(.*)'$/, '$1'));
const mentionsIn = (page) => found(proseOf(page), /`runlens ([^`]+)`/g).map(wordsOf);

const linksIn = (page) =>
  [...proseOf(page).matchAll(/(!?)\[[^\]]*\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)].map(
    ([text, mark, path, slug]) => ({
      where: `${page}: ${text}`,
      isPicture: mark === '!',
      file: path ? posix.join(posix.dirname(page), path) : page,
      slug,
    }),
  );

let commands;
beforeAll(async () => {
  commands = await readCommands();
});

test('the command reference is the one that scripts/cliReference.mjs generates', () => {
  const page = read('docs/cli.md');
  expect(page, 'Run node scripts/cliReference.mjs').toBe(withReference(page, cliReference(commands)));
});

test('the command reference has every command and flag that the source declares', () => {
  const page = read('docs/cli.md');
  const source = readdirSync(join(ROOT, 'src/cli'), { recursive: true })
    .flatMap((name) => (name.endsWith('.ts') ? read(`src/cli/${name}`) : []))
    .join('');
  const [names, flags] = [/\.command\(\s*'([\w-]+)(?!.*hidden)/g, /[oO]ption\(\s*'(?:-\w, )?(--[\w-]+)/g].map(
    (pattern) => found(source, pattern),
  );
  expect(names).toEqual(expect.arrayContaining(['kl', 'retry']));
  expect(flags).toContain('--ref');
  const documented = found(page, /^### runlens .*?([\w-]+)$/gm);
  expect(names.filter((name) => !documented.includes(name))).toEqual([]);
  expect(flags.filter((flag) => !new RegExp(`^\\| \`(-\\w, )?${flag}[ \`]`, 'm').test(page))).toEqual([]);
});

test('every link leads to a page of the manual, and to one of its headings', () => {
  const isSound = ({ file, slug }) =>
    [...PAGES, 'LICENSE'].includes(file) &&
    (!slug ||
      found(proseOf(file), /^#+ (.+)$/gm)
        .map(slugOf)
        .includes(slug));
  const broken = PAGES.flatMap(linksIn).filter((link) => !link.isPicture && !isSound(link));
  expect(broken.map(({ where }) => where)).toEqual([]);
});

test('every picture exists', () => {
  const missing = PAGES.flatMap(linksIn).filter(({ isPicture, file }) => isPicture && !existsSync(join(ROOT, file)));
  expect(missing.map(({ where }) => where)).toEqual([]);
});

test("the README's table lists every page, starting with the guide", () => {
  const listed = found(read('README.md'), /^\| \[[^\]]+\]\((docs\/[^)]+)\)/gm);
  expect(listed[0]).toBe('docs/guide.md');
  expect(listed.toSorted()).toEqual(DOCS.toSorted());
});

test('every example uses a real command, and only its flags', () => {
  const named = (...words) => commands.find(({ name }) => name === ['runlens', ...words].join(' '));
  const problems = PAGES.flatMap((page) =>
    [...examplesIn(page), ...mentionsIn(page)].flatMap((words) => {
      // The program's own usage line.
      if (words[0] === '[options]') return [];
      // "runlens setups RUN" is short for "runlens setups list RUN".
      const command = named(words[0], words[1]) ?? named(words[0], 'list') ?? named(words[0]);
      if (!command) return `${page}: runlens ${words[0]}`;
      const known = command.options.flatMap((option) => [flagOf(option), ...found(option.term, /^(-\w),/g)]);
      const unknown = words.filter((word) => /^--?[a-z]/i.test(word) && !known.includes(word));
      return unknown.map((flag) => `${page}: ${command.name} ${flag}`);
    }),
  );
  expect(problems).toEqual([]);
});

test('every setting is documented, and no other', () => {
  const { configuration } = readJson(join(ROOT, 'package.json')).contributes;
  const settings = [configuration].flat().flatMap(({ properties }) => Object.keys(properties));
  const documented = PAGES.flatMap((page) => found(proseOf(page), /`(runlens\.(?!yaml|vsix)[\w.]+)`/g));
  expect([...new Set(documented)].sort()).toEqual(settings.sort());
});

test("the README's and the guide's commands run on the sample", async () => {
  const cwd = copySample();
  // A few rows of each set keep the sampling short.
  for (const name of readdirSync(join(cwd, 'sets')))
    write(join(cwd, 'sets', name), read(`media/sample/sets/${name}`).split('\n').slice(0, 3).join('\n'));
  const examples = ['README.md', 'docs/guide.md'].flatMap(examplesIn);
  const [jobs, readers] = [true, false].map((isJob) => examples.filter(([name]) => (name === 'kl') === isJob));
  // The other commands only read what the jobs have saved, so each group can run at once.
  for (const group of [jobs, readers]) {
    expect(group).not.toEqual([]);
    const outcomes = await Promise.all(group.map((words) => runCli(words, { cwd })));
    outcomes.forEach(({ status, stderr }, at) => expect(status, `runlens ${group[at].join(' ')}\n${stderr}`).toBe(0));
  }
});
