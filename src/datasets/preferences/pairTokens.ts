import { inputError } from '../../base/errors';
import type { RewardJob } from '../../protocol/jobs';
import type { PairResult, PairTexts, RewardTrainer } from '../../results/reward/result';
import { paddlePrompt } from '../rows/paddleRow';
import { commonPrefixLength } from '../sample';
import { explainingTemplate, RowTokenizer } from '../tokenizer/rowTokens';
import type { PairRow, Side } from './pairRow';
import type { Located } from './preferences';
import type { RewardInput, RewardTools } from './rewardTools';

export interface PairRules extends Pick<RewardJob, 'maxLength' | 'asTrained' | 'text'> {
  trainer: RewardTrainer;
  /** The padding token, which the trainer skips at the end of a text. */
  padding: number | undefined;
}

interface TokenizedPair extends Omit<PairResult, 'chosen' | 'rejected' | 'prompt'> {
  readings: RewardInput[];
  promptKey: string;
}

interface Spelled {
  text: string;
  ids: number[];
}

const AS_TRAINED = 'tokenize the pairs "As in training" (--as-trained)';

const ENDINGS: Record<RewardTrainer, string> = {
  TRL: "with TRL's EOS",
  OpenRLHF: "with OpenRLHF's space and EOS",
  PaddleNLP: "with PaddleNLP's EOS",
};

/** Splits off the shared start: the prompt, or else everything before the line in which the texts differ. */
function splitTexts([chosen, rejected]: string[], prompt: string): PairTexts {
  const same = chosen.slice(0, commonPrefixLength(chosen, rejected));
  const shared = prompt && same.startsWith(prompt) ? prompt : same.slice(0, same.lastIndexOf('\n') + 1);
  return { shared, chosen: chosen.slice(shared.length), rejected: rejected.slice(shared.length) };
}

/** Turns one set's pairs into tokens, and notes how it did. */
export class PairTokenizer {
  private readonly rows: RowTokenizer;
  private readonly forms = new Set<'token ids' | 'plain text' | 'the chat template'>();
  private readonly counts = { pairs: 0, unprompted: 0 };
  private readonly notes = new Set<string>();
  private endsInPadding = false;

  constructor(
    private readonly tools: RewardTools,
    private readonly rules: PairRules,
  ) {
    this.rows = new RowTokenizer(tools.get, rules.text ?? {});
  }

  get description(): string {
    const { asTrained, trainer } = this.rules;
    const ending = asTrained ? `, ${ENDINGS[trainer]}` : this.lacksEnding ? ', with no EOS added' : '';
    return `as ${[...this.forms].join(' and ').replace('the chat template', 'conversations in the chat template')}${ending}`;
  }

  get warnings(): string[] {
    const ending = `${this.rules.trainer} appends an EOS token to each text in training, but none was added here, so accuracy may differ from the logged accuracy. To add it, ${AS_TRAINED}.`;
    const padding = this.rules.asTrained
      ? "Some texts end in the model's padding token. They are scored at the last token before it, as transformers does."
      : `Some texts end in the model's padding token, and are scored at that token. In training, transformers scores the last token before the padding. To do the same, ${AS_TRAINED}.`;
    const prompt =
      'Most pairs have no prompt, and their two texts start differently. If the prompt is in a separate column, specify that column (--prompt-column) or rename it to "prompt".';
    const lacksPrompts = this.counts.unprompted > this.counts.pairs / 2;
    return [
      ...(lacksPrompts ? [prompt] : []),
      ...(this.lacksEnding ? [ending] : []),
      ...(this.endsInPadding ? [padding] : []),
      ...[...this.notes].map((note) => `Some pairs ${note}.`),
    ];
  }

  /** TRL adds nothing to what a chat template gives. */
  private get lacksEnding(): boolean {
    const { asTrained, trainer } = this.rules;
    return !asTrained && (this.forms.has('plain text') || (trainer !== 'TRL' && this.forms.has('the chat template')));
  }

  tokenize(row: Located<PairRow>): TokenizedPair {
    const { maxLength } = this.rules;
    const nextStep = 'Fix the row, or provide "chosen" and "rejected" as strings';
    const spelled = explainingTemplate(this.tools.get, row.where, nextStep, () =>
      row.sides.map((side, index) => this.spell(side, row, index)),
    );
    const [chosen, rejected] = spelled.map(({ ids }) => ids.slice(0, maxLength));
    if (chosen.length === 0 || rejected.length === 0)
      throw inputError(
        row.where,
        'one text of this pair is empty, so it has no last token to score',
        'Fix or remove the row',
      );
    const [side] = row.sides;
    const texts = splitTexts(
      spelled.map(({ text }) => text),
      side.kind === 'pair' ? side.prompt : '',
    );
    const shared = commonPrefixLength(chosen, rejected);
    this.counts.pairs++;
    // Sharing two tokens does not show a prompt: they may be a BOS and a common first word.
    if (side.kind === 'pair' && !side.prompt && shared <= 2) this.counts.unprompted++;
    return {
      line: row.line,
      promptKey: texts.shared || `row ${row.line} ${texts.chosen}`,
      truncated: spelled.some(({ ids }) => ids.length > maxLength),
      chosenTokens: chosen.length - shared,
      rejectedTokens: rejected.length - shared,
      texts,
      readings: [chosen, rejected].map((ids) => ({ ids, at: [this.scoredPlace(ids)] })),
    };
  }

  private scoredPlace(ids: number[]): number {
    const { padding } = this.rules;
    const place = Math.max(
      0,
      ids.findLastIndex((id) => id !== padding),
    );
    this.endsInPadding ||= place < ids.length - 1;
    return this.rules.asTrained ? place : ids.length - 1;
  }

  private spell(side: Side, { paddle }: PairRow, index: number): Spelled {
    if (side.kind === 'ids') {
      this.forms.add('token ids');
      return { text: side.ids.join(' '), ids: side.ids };
    }
    const { asTrained, trainer } = this.rules;
    const { tokenizer } = this.tools.get();
    if (asTrained && trainer === 'PaddleNLP' && paddle) return this.asPaddle(paddle, paddle.responses[index]);
    const { prompt, response, templated } = this.rows.wholeTextOf(side, this.notes);
    this.forms.add(templated ? 'the chat template' : 'plain text');
    const encode = (text: string): Spelled => ({
      text,
      ids: templated ? tokenizer.encode(text) : tokenizer.encodeText(text),
    });
    const text = prompt + response;
    if (!asTrained || (templated && trainer === 'TRL')) return encode(text);
    const eos = this.tools.eos.text;
    if (trainer === 'TRL') return encode(text.endsWith(eos) ? text : text + eos);
    if (trainer === 'PaddleNLP' && prompt) return this.asPaddle({ src: [prompt], tgt: [] }, response);
    let end = text.length;
    while (text[end - 1] === '\n') end--;
    const trimmed = text.slice(0, end);
    if (trainer === 'PaddleNLP') return encode(trimmed.endsWith(eos) ? trimmed : text + eos);
    const ended = trimmed.endsWith(eos) ? trimmed : `${trimmed} ${eos}`;
    return { text: ended, ids: tokenizer.encode(ended) };
  }

  /** Prompt and response are tokenized apart, each with the tokenizer's leading tokens. */
  private asPaddle(exchanges: Parameters<typeof paddlePrompt>[0], response: string): Spelled {
    const { tools } = this;
    const { tokenizer } = tools.get();
    const encode = (text: string): number[] => tokenizer.encodeText(text);
    this.forms.add('plain text');
    const ids = [...paddlePrompt(exchanges, encode, () => tools.eos.id), ...encode(response), tools.eos.id];
    return { text: tokenizer.decode(ids), ids };
  }
}
