import { InvalidArgumentError, Option } from 'commander';
import { TEXTS, wholeFrom, type ValueType } from '../../jobs/valueTypes';

/** A flag that is repeated adds to its earlier values. */
export function parserOf<Value>(type: ValueType, flag = ''): (text: string, earlier?: Value) => Value {
  return (text, earlier) => {
    const value = type.parse(text, flag);
    if (!type.isValid(value)) throw new InvalidArgumentError(`Expected ${type.expected}.`);
    return (type.isRepeated ? [earlier ?? [], value].flat() : value) as Value;
  };
}

export const collect = parserOf<string[]>(TEXTS);
export const wholeNumber = (least: number): ((text: string) => number) => parserOf<number>(wholeFrom(least));

/** The first choice is the default. */
export function choice(flags: string, description: string, choices: readonly string[]): Option {
  return new Option(flags, description).choices(choices).default(choices[0]);
}
