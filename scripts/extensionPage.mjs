// The text of the extension's page in VS Code. That page follows only web links and anchors, and shows only pictures
// from the web. So the manual is appended to the README, with anchors for links, and its pictures are left out.
import { readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { ROOT } from './machine.mjs';

const PICTURES = 'To read this manual with its pictures, run **RunLens: Open the manual** from the Command Palette.';
const LINK = /\[([^\]]+)\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g;

/**
 * A heading's anchor, as GitHub and VS Code's preview make it.
 * @param {string} heading
 */
export const slugOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N} _-]/gu, '')
    .replaceAll(' ', '-');

/**
 * @param {string} file
 * @param {string} [slug]
 */
const anchorOf = (file, slug) => [posix.basename(file, '.md').toLowerCase(), slug].filter(Boolean).join('--');

/**
 * Changes what lies outside fenced code.
 * @param {string} text
 * @param {(prose: string) => string} change
 */
export const inProse = (text, change) =>
  text
    .split(/(^ *```[^]*?^ *```$)/m)
    .map((part, index) => (index % 2 === 1 ? part : change(part)))
    .join('');

export function extensionPage() {
  const read = (/** @type {string} */ file) => readFileSync(join(ROOT, file), 'utf8');
  const linked = [...read('README.md').matchAll(/^\| \[[^\]]+\]\((docs\/[^)#]+)\)/gm)].map(([, file]) => file);
  const files = ['README.md', ...linked];
  const pages = files.map((file) =>
    inProse(read(file), (prose) =>
      prose
        .replace(/^!\[.*\n/gm, '')
        .replace(LINK, (_, text, path, slug) => {
          const target = path ? posix.join(posix.dirname(file), path) : file;
          return files.includes(target) ? `[${text}](#${anchorOf(target, slug)})` : text;
        })
        .replace(/^(#+) (.+)$/gm, (_, level, title) => {
          const anchor = anchorOf(file, level === '#' ? undefined : slugOf(title));
          return `${level} <a id="${anchor}"></a>${title}`;
        }),
    ),
  );
  return pages.join('\n').replace(/^## /m, `${PICTURES}\n\n## `);
}
