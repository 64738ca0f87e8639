// Packs dist/runlens-TARGET.vsix for the targets that are named, else for all with --all, else for this machine.
// This machine's is also dist/runlens.vsix.
import { copyFileSync, cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { extensionPage } from './extensionPage.mjs';
import { fail, installAndBuild, ROOT } from './machine.mjs';
import { copyRuntime, ownPlatform, runtimePlatforms } from './runtime.mjs';

/** It names no platform, so it serves all that have no package of their own. */
const NO_SCORING = 'no-scoring';
const NO_SCORING_NOTICE =
  'This build cannot score models. It reads logs, draws tables and charts, compares runs and shows saved results.';

/**
 * Lays out what the package holds.
 * @param {string} target
 * @param {string} folder
 */
function stage(target, folder) {
  const scores = target !== NO_SCORING;
  const bundles = readdirSync(join(ROOT, 'dist')).filter(
    (name) => /\.(js|css)$/.test(name) && (scores || name !== 'scorer.js'),
  );
  for (const part of ['.vscodeignore', 'LICENSE', 'docs', 'media', ...bundles.map((name) => join('dist', name))])
    cpSync(join(ROOT, part), join(folder, part), { recursive: true });

  const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  let readme = extensionPage();
  if (scores) copyRuntime(join(folder, 'dist'), [target]);
  else {
    manifest.displayName += ' (without scoring)';
    manifest.description = NO_SCORING_NOTICE;
    readme = `> **${NO_SCORING_NOTICE}**\n\n${readme}`;
  }
  writeFileSync(join(folder, 'README.md'), readme);
  // "files" is for npm, and vsce refuses it beside .vscodeignore.
  writeFileSync(join(folder, 'package.json'), JSON.stringify({ ...manifest, files: undefined }, null, 2));
}

installAndBuild();
const { createVSIX } = await import('@vscode/vsce');

const { values, positionals } = parseArgs({ options: { all: { type: 'boolean' } }, allowPositionals: true });
const known = [...runtimePlatforms(), NO_SCORING];
const own = ownPlatform() ?? NO_SCORING;
const unknown = positionals.find((target) => !known.includes(target));
if (unknown) fail(`There is no target ${unknown}. Choose among ${known.join(', ')}.`);

for (const target of positionals.length > 0 ? positionals : values.all ? known : [own]) {
  const folder = mkdtempSync(join(tmpdir(), 'runlens-vsix-'));
  const packagePath = join(ROOT, 'dist', `runlens-${target}.vsix`);
  try {
    stage(target, folder);
    await createVSIX({
      cwd: folder,
      packagePath,
      target: target === NO_SCORING ? undefined : target,
      dependencies: false,
      allowMissingRepository: true,
      rewriteRelativeLinks: false,
    });
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
  if (target === own) copyFileSync(packagePath, join(ROOT, 'dist', 'runlens.vsix'));
}
