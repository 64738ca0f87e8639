import { inputError, type InputError } from '../base/errors';
import { isObject, type JsonObject } from '../base/json';

/** Typed access to a config file. It remembers which keys were asked for, so that none is dropped unseen. */
export class Settings {
  private readonly asked = new Set<string>();

  constructor(
    readonly file: string,
    private readonly values: JsonObject,
    private readonly prefix = '',
    /** What the user should know about how the file was read. Its sections add to the same list. */
    readonly warnings = new Set<string>(),
  ) {}

  /** Undefined where the key is absent or null. */
  raw(key: string): unknown {
    this.asked.add(key);
    return this.values[key] ?? undefined;
  }

  has(key: string): boolean {
    return this.raw(key) !== undefined;
  }

  number(key: string, fallback?: number): number {
    const value = this.raw(key) ?? fallback;
    if (typeof value === 'number' && value > 0) return value;
    throw this.invalid(key, 'a positive number');
  }

  count(key: string, fallback?: number, least = 1): number {
    const value = this.raw(key) ?? fallback;
    if (typeof value === 'number' && Number.isSafeInteger(value) && value >= least) return value;
    throw this.invalid(key, `a whole number, ${least} or more`);
  }

  flag(key: string, fallback: boolean): boolean {
    const value = this.raw(key) ?? fallback;
    if (typeof value === 'boolean') return value;
    throw this.invalid(key, 'true or false');
  }

  text(key: string, fallback?: string): string {
    const value = this.raw(key) ?? fallback;
    if (typeof value === 'string') return value;
    throw this.invalid(key, 'a string');
  }

  section(key: string): Settings {
    const value = this.raw(key) ?? {};
    if (isObject(value)) return new Settings(this.file, value, `${this.prefix}${key}.`, this.warnings);
    throw this.invalid(key, 'an object');
  }

  /** Refuses a setting that would change the maths, unless it is absent, empty or one of the `neutral` values. */
  requireNeutral(key: string, ...neutral: unknown[]): void {
    const value = this.raw(key);
    const empty = value === undefined || (typeof value === 'object' && Object.keys(value as object).length === 0);
    if (!empty && !neutral.includes(value)) throw this.unhandled(key);
  }

  warn(message: string): void {
    this.warnings.add(`${this.file}: ${message}.`);
  }

  unhandled(
    key: string,
    nextStep = 'RunLens does not approximate unsupported settings, so score a model without this one',
  ): InputError {
    const value = JSON.stringify(this.values[key] ?? null).slice(0, 80);
    return inputError(
      this.file,
      `${this.prefix}${key} = ${value} changes the model's computation and is not supported`,
      nextStep,
    );
  }

  invalid(key: string, expected: string): InputError {
    const found = key in this.values ? `is ${JSON.stringify(this.values[key]).slice(0, 80)}` : 'is missing';
    return inputError(this.file, `${this.prefix}${key} ${found}, but must be ${expected}`, 'Restore the original file');
  }

  unaskedKeys(): string[] {
    return Object.keys(this.values).filter((key) => !this.asked.has(key) && this.values[key] !== null);
  }
}

export const CHECK_CONFIG = 'Check that config.json belongs to these weights and that the whole model was saved';

export const NO_CUSTOM_CODE =
  'RunLens never runs code from a checkpoint. If that code implements the standard model, remove this entry';
