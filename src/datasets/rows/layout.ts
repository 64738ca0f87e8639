import { inputError, InputError } from '../../base/errors';
import { isObject } from '../../base/json';
import type { TextChoice } from '../../protocol/jobs';
import type { ColumnNames, TextSource } from '../../results/kl/result';
import type { RawRow } from '../formats/rowFile';
import { cellOf, sameName, USUAL } from './columns';
import { hasPrompt, hasResponse, readRow, type ReadRow, type RowContent } from './row';

export interface Row {
  line: number;
  content: RowContent;
}

/** What a set's rows, taken together, turn out to hold. */
export interface Layout {
  rows: Row[];
  columns: ColumnNames;
  textSource: TextSource;
  promptsOnly: boolean;
  /** Notes on choices that RunLens made and the user may want to change. */
  notes: string[];
}

/** Matches a word, but not a LaTeX command. In scripts without spaces each character counts as a word. */
const WORD = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Thai}]|(?<![\\\p{L}])\p{L}{2,}/gu;
const FEWEST_WORDS_IN_A_SENTENCE = 3;
const LONGEST_BARE_ANSWER = 100;
/** Columns without which a question is often incomplete. */
const QUESTION_PARTS = ['context', 'passage', 'choices', 'options', 'input'];

const most = <T>(items: T[], holds: (item: T) => boolean): boolean => items.filter(holds).length > items.length / 2;

/** An answer beside a chat prompt, or a bare one such as "42", is meant for the reward function. */
function isGroundTruth({ content }: ReadRow): boolean {
  if (content.kind !== 'pair') return true;
  const answer = content.response ?? '';
  return answer.length <= LONGEST_BARE_ANSWER && (answer.match(WORD) ?? []).length < FEWEST_WORDS_IN_A_SENTENCE;
}

function chooseSource(choice: TextChoice, promptsOnly: boolean, plainText: boolean, name: string): TextSource {
  if (choice === 'given' && promptsOnly) {
    const nextStep =
      'Sample the responses from the reference (--text reference), or specify the response column (--response-column)';
    throw inputError(name, 'this set contains only prompts, so there is no given text to score', nextStep);
  }
  if (choice === 'auto') return promptsOnly ? 'reference' : 'given';
  return plainText ? 'given' : choice;
}

/** `where` gives a row's place, and `name` stands for the whole set in errors. */
export function layoutOf(
  raw: RawRow[],
  names: ColumnNames,
  choice: TextChoice,
  name: string,
  where: (line: number) => string,
): Layout {
  const notes: string[] = [];
  const has = (value: unknown, column: string): boolean => isObject(value) && cellOf(value, column) !== undefined;
  const isNamed = (column: string): boolean => Object.values(names).some((other) => sameName(other, column));
  const readAll = (answers: boolean): ReadRow[] =>
    raw.map(({ line, value }) => readRow(value, where(line), { names, answers }));
  let read = readAll(false);

  const unanswered = most(read, ({ content }) => !hasResponse(content));
  const answer = USUAL.answer.find((column) => !isNamed(column) && raw.some(({ value }) => has(value, column)));
  if (answer && choice !== 'reference' && choice !== 'checkpoint' && read.some((row) => !hasResponse(row.content))) {
    const withAnswers = tryReading(() => readAll(true));
    const fromAnswers = withAnswers?.filter((_, at) => !hasResponse(read[at].content)) ?? [];
    const groundTruth = !withAnswers || most(fromAnswers, isGroundTruth);
    if (withAnswers && (!groundTruth || choice === 'given')) read = withAnswers;
    if (groundTruth && read === withAnswers)
      notes.push(`"${answer}" is scored as the response, though it looks like a ground truth that no model wrote.`);
    else if (groundTruth && unanswered)
      notes.push(
        `"${answer}" looks like a ground truth, so it is not scored. To score it, select it as the response column.`,
      );
  }

  const promptsOnly = most(read, ({ content }) => !hasResponse(content));
  const plainText = most(read, ({ content }) => !hasPrompt(content));
  const textSource = chooseSource(choice, promptsOnly, plainText, name);
  if (plainText && (choice === 'reference' || choice === 'checkpoint'))
    notes.push(
      'This set has no prompts, so its text is scored as given. To sample responses, select a prompt column, such as "text".',
    );

  const columns: ColumnNames = {};
  for (const row of read.toReversed()) Object.assign(columns, row.columns);
  read.forEach(({ content }, at) => {
    const { line, value } = raw[at];
    // An empty cell, or a conversation that nobody answered, is left out and reported.
    const leftEmpty = content.kind === 'messages' || has(value, columns.response ?? '');
    if (textSource === 'given' && !hasResponse(content) && !leftEmpty)
      throw inputError(
        where(line),
        'this row has a prompt but no response, unlike the other rows',
        'Fix or remove this row',
      );
    if (textSource !== 'given' && !hasPrompt(content))
      throw inputError(
        where(line),
        'this row has no prompt to sample from, unlike the other rows',
        'Fix or remove this row',
      );
  });
  if (textSource !== 'given') delete columns.response;

  const isQuestion = read.some(({ content }) => content.kind === 'pair' && content.style === 'question');
  const leftOut = QUESTION_PARTS.find((column) => has(raw[0].value, column) && !isNamed(column));
  if (isQuestion && leftOut)
    notes.push(`Only "${columns.prompt}" is used as the prompt; "${leftOut}" is not included.`);
  const rows = read.map(({ content }, at) => ({ line: raw[at].line, content }));
  return { rows, columns, textSource, promptsOnly, notes };
}

/** A ground truth may be anything, such as a list of test cases. */
function tryReading(read: () => ReadRow[]): ReadRow[] | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}
