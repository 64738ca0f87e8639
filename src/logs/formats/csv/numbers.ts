import { inputError } from '../../../base/errors';
import { parseNumber } from '../../numbers';

type Mark = '.' | ',';

const SPELLING: Record<Mark, RegExp> = {
  '.': /^[+-]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?(e[+-]?\d+)?$/i,
  ',': /^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(e[+-]?\d+)?$/i,
};
const SPACED_THOUSANDS = /^[+-]?\d{1,3}([ '’]\d{3})+([.,]\d*)?$/;
const ACCOUNTING_NEGATIVE = /^(?:\((\d[\d.,]*(?:e[+-]?\d+)?)\)|(\d[\d.,]*(?:e[+-]?\d+)?)-)$/i;
const MEND = 'Save the file with decimal points and no thousands separators';

/** Undoes full-width digits, other ways to write a minus, and spaces between thousands. */
function tidied(cell: string): string {
  if (!/[^\w.,+-]|-$/.test(cell)) return cell;
  const text = cell.normalize('NFKC').replaceAll('\u2212', '-').replace(ACCOUNTING_NEGATIVE, '-$1$2');
  return SPACED_THOUSANDS.test(text) ? text.replace(/[ '’]/g, '') : text;
}

/** The decimal marks under which the text is a valid number. For 1,234 that is both. */
function marksOf(text: string): Mark[] {
  if (!/[.,]/.test(text) || !/\d/.test(text)) return [];
  return (['.', ','] as const).filter((mark) => SPELLING[mark].test(text));
}

/** Reads the numbers of one file, which has decimal points or decimal commas but not both. */
export class CsvNumbers {
  private known: { mark: Mark; cell: string; line: number } | undefined;

  constructor(
    private readonly file: string,
    private readonly separator: string,
  ) {}

  get knowsMark(): boolean {
    return this.known !== undefined;
  }

  /** Takes the decimal mark from the first cell that shows it. */
  learnFrom(cell: string, line: number): void {
    if (this.known) return;
    const marks = marksOf(tidied(cell));
    if (marks.length === 1 && !/e/i.test(cell)) this.known = { mark: marks[0], cell, line };
  }

  read(cell: string, line: number): number | undefined {
    const plain = this.known?.mark === '.' ? parseNumber(cell) : undefined;
    if (plain !== undefined) return plain;
    const text = tidied(cell);
    const marks = marksOf(text);
    if (marks.length === 0) return parseNumber(text);
    // A spreadsheet may leave 1.5e-05 as the trainer wrote it, whatever its own mark.
    const mark = marks.length === 1 && /e/i.test(text) ? marks[0] : this.choose(marks, cell, line);
    return parseNumber(mark === '.' ? text.replaceAll(',', '') : text.replaceAll('.', '').replace(',', '.'));
  }

  private choose(marks: Mark[], cell: string, line: number): Mark {
    const where = `${this.file}:${line}`;
    if (!this.known) {
      // Programs write 1.234 for a fraction, but semicolons suggest a spreadsheet, where it may mean 1234.
      if (marks.length > 1 && (cell.includes(',') || this.separator === ';'))
        throw inputError(where, `"${cell}" is ambiguous: it may contain a decimal mark or a thousands separator`, MEND);
      this.known = { mark: marks[0], cell, line };
    }
    if (marks.includes(this.known.mark)) return this.known.mark;
    const other = `"${this.known.cell}" on line ${this.known.line}`;
    throw inputError(where, `"${cell}" and ${other} disagree on whether the decimal mark is a point or a comma`, MEND);
  }
}
