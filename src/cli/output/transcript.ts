import { countOf, formatNumber } from '../../base/format';
import { mean } from '../../base/statistics';
import {
  foldedLabel,
  hasText,
  REWRITE_NOTE,
  speakerLabel,
  type Message,
  type Passage,
} from '../../results/kl/transcript';
import { printable } from './text';

function lines(text: string, margin: string): string[] {
  return text === ''
    ? []
    : text
        .replace(/\n$/, '')
        .split('\n')
        .map((line) => margin + printable(line));
}

function passageLines({ part, context, tokens, values }: Passage, formula: string): string[] {
  const heading = `-- ${part}: ${countOf(tokens.length, 'token')}, mean ${formula} ${formatNumber(mean(values))}`;
  return [...(tokens.length > 0 ? [heading] : []), ...lines(context, '  '), ...lines(tokens.join(''), '| ')];
}

export function transcriptText(messages: Message[], formula: string): string {
  const blocks = messages.map((message) => {
    const folded = foldedLabel(message);
    return [
      ...(message.followsRewrite ? [REWRITE_NOTE] : []),
      `== ${speakerLabel(message, messages)}`,
      ...(folded
        ? lines(folded, '  ')
        : message.passages.filter(hasText).flatMap((passage) => passageLines(passage, formula))),
    ].join('\n');
  });
  return [
    'Lines that begin with | are scored. Use --format json for the full text of anything shortened here.',
    ...blocks,
  ].join('\n\n');
}
