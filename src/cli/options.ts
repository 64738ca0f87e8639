import { InvalidArgumentError, Option } from 'commander';

export function positiveNumber(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('Give a number above zero.');
}

export function wholeNumber(least: number): (text: string) => number {
  return (text) => {
    if (Number.isSafeInteger(Number(text)) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number, ${least} or more.`);
  };
}

export function collect(file: string, earlier: string[] = []): string[] {
  return [...earlier, file];
}

/** The first choice is the default. */
export function choice(flags: string, description: string, choices: readonly string[]): Option {
  return new Option(flags, description).choices(choices).default(choices[0]);
}
