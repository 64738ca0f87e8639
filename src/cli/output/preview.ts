import { csvLine } from '../../base/csv';
import { toJson } from '../../base/json';
import { originLabel } from '../../results/kl/labels';
import { pendingLabel, previewSizeLabel, sampleHeading, type Piece, type SetPreview } from '../../results/kl/preview';
import { printable, type Format } from './text';

/** Newlines are printed as a symbol too, so that one at the edge of a scored span is visible. */
export function indented(text: string): string {
  return `  ${text.split('\n').map(printable).join('↵\n  ')}`;
}

function marked(pieces: Piece[]): string {
  return pieces
    .map(({ text, scored }, at) =>
      scored ? `${pieces[at - 1]?.scored ? '¦' : '⟦'}${text}${pieces[at + 1]?.scored ? '' : '⟧'}` : text,
    )
    .join('');
}

function asText(sets: SetPreview[]): string {
  const blocks = sets.flatMap((set) => [
    [`== ${set.name} (${set.role}): ${previewSizeLabel(set)}`, originLabel(set)].map(printable).join('\n'),
    ...set.samples.map((sample) => {
      const pending = set.textSource === 'given' || sample.truncated ? '' : `⟦${pendingLabel(set)}⟧`;
      return [
        sampleHeading(sample, set),
        sample.texts.map((text) => indented(marked(text) + pending)).join('\n  and\n'),
      ].join('\n');
    }),
  ]);
  return ['Scored tokens are shown between ⟦ and ⟧, separated by ¦. The rest is context.', ...blocks].join('\n\n');
}

function asCsv(sets: SetPreview[]): string {
  const rows = sets.flatMap(({ name, role, textSource, samples }) =>
    samples.flatMap(({ line, texts }) =>
      texts.flatMap((pieces, index) =>
        pieces.map(({ ids, text, scored }) => [
          name,
          role,
          textSource,
          line,
          index + 1,
          ids.join(' '),
          text,
          String(scored),
        ]),
      ),
    ),
  );
  return [['set', 'role', 'text', 'line', 'sequence', 'ids', 'token', 'scored'], ...rows].map(csvLine).join('\n');
}

export function formatPreview(sets: SetPreview[], format: Format): string {
  if (format === 'json') return toJson({ sets }, 2);
  return format === 'csv' ? asCsv(sets) : asText(sets);
}
