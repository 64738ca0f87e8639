import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { withoutFlags } from '../../../src/base/errors';
import { ROOT } from '../../support/helpers';

/** The flags in these files are another program's, or are in texts that only the terminal shows. */
const EXEMPT =
  /^src\/(cli\/|checkpoints\/(formats\/unreadLayouts|quantized\/dequantize|torch\/(shardedTensors|zero))|engine\/forward\/exportedModel|models\/describe|jobs\/(options|setup\/(named|reference)|slurm\/(settings|submit)))/;

function textsIn(file) {
  const texts = [];
  const visit = (node) =>
    ts.isStringLiteralLike(node) || ts.isTemplateExpression(node)
      ? void texts.push(node.getText())
      : ts.forEachChild(node, visit);
  visit(ts.createSourceFile(file, readFileSync(join(ROOT, file), 'utf8'), ts.ScriptTarget.Latest, true));
  return texts;
}

test('a flag or command in parentheses is left out, and other parentheses stay', () => {
  expect(withoutFlags('Raise the maximum length (--max-length 8192) of run (2), or check (runlens doctor).')).toBe(
    'Raise the maximum length of run (2), or check.',
  );
  const kept = 'Export it (optimum-cli export onnx --task text-generation), or set it (runlens.maxLength).';
  expect(withoutFlags(kept)).toBe(kept);
});

test('no message that the editor can show quotes a flag, or says where to right-click', () => {
  const files = ['src', 'webview']
    .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true }).map((name) => `${folder}/${name}`))
    .filter((file) => file.endsWith('.ts') && !EXEMPT.test(file));
  const texts = files.flatMap(textsIn);
  expect(texts.filter((text) => withoutFlags(text) !== text).length).toBeGreaterThan(20);
  expect(texts.map(withoutFlags).filter((text) => /[a-z,;] "?--[a-z]|"runlens [a-z]|right-click/i.test(text))).toEqual(
    [],
  );
});
