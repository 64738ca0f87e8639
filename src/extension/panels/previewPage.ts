import { basename } from 'node:path';
import { tag, type Markup } from '../../base/markup';
import { originLabel } from '../../results/kl/labels';
import { pendingLabel, previewSizeLabel, sampleHeading, type Piece, type SetPreview } from '../../results/kl/preview';
import { notices, TextPage } from './textPage';

function token({ ids, text, scored }: Piece): Markup {
  const title = `${ids.length > 1 ? 'tokens' : 'token'} ${ids.join(', ')}`;
  return tag(scored ? 'mark' : 'span', { title }, text.replaceAll('\n', '↵\n'));
}

function setSection(set: SetPreview): Markup[] {
  const shown = set.samples.length < set.rows ? `; the first ${set.samples.length} are shown` : '';
  const samples = set.samples.flatMap((sample) => {
    const pending =
      set.textSource === 'given' || sample.truncated ? [] : tag('mark', { class: 'pending' }, pendingLabel(set));
    return [
      tag('h3', {}, sampleHeading(sample, set)),
      ...sample.texts.map((text) => tag('pre', {}, text.map(token), pending)),
    ];
  });
  return [
    tag('h2', {}, `${set.name} (${set.role})`),
    tag('p', { class: 'quiet' }, `${previewSizeLabel(set)}${shown} · ${originLabel(set)}`),
    ...samples,
  ];
}

/** Shows the tokens that a job would score. */
export class PreviewPage extends TextPage {
  constructor() {
    super('runlens.preview');
  }

  showSets(checkpoint: string, sets: SetPreview[], warnings: string[]): void {
    this.show('RunLens: scored tokens', [
      tag('h1', {}, `Scored tokens, with the tokenizer of ${basename(checkpoint)}`),
      tag(
        'p',
        {},
        tag('mark', {}, 'Marked'),
        ' tokens are scored, and the rest is context. Hover over one for its id.',
      ),
      ...notices(warnings),
      ...sets.flatMap(setSection),
    ]);
  }
}
