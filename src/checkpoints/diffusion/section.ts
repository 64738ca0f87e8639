import type { InputError } from '../../base/errors';
import { isObject, toJson } from '../../base/json';
import type { HydraConfig } from './hydraConfig';

/** One section's settings, checked as they are read. With no `usual` value, a setting is required. */
export class Section {
  private readonly asked = new Set(['_target_', '_recursive_', '_convert_']);

  constructor(
    readonly config: HydraConfig,
    readonly name: string,
  ) {}

  /** The class that Hydra builds from it, without its module. */
  get className(): string | undefined {
    const target = this.raw('_target_');
    return typeof target === 'string' ? target.split('.').at(-1) : undefined;
  }

  get unasked(): string[] {
    const all = this.config.get(this.name);
    return isObject(all) ? Object.keys(all).filter((key) => !this.asked.has(key)) : [];
  }

  has(key: string): boolean {
    return (this.raw(key) ?? null) !== null;
  }

  section(key: string): Section {
    return new Section(this.config, `${this.name}.${key}`);
  }

  problem(key: string, cause: string, nextStep?: string): InputError {
    return this.config.problem(`${this.name}.${key}`, cause, nextStep);
  }

  number(key: string, usual?: number): number {
    return this.checked(key, usual, 'a number, 0 or more', (value) => typeof value === 'number' && value >= 0);
  }

  /** Returns Infinity for null, which turns clipping off. */
  limit(key: string, usual = Infinity): number {
    return this.raw(key) === null ? Infinity : this.number(key, usual);
  }

  count(key: string, usual?: number, most = 2 ** 16): number {
    const fits = (value: unknown): boolean => Number.isInteger(value) && Number(value) >= 1 && Number(value) <= most;
    return this.checked(key, usual, `a whole number from 1 to ${most}`, fits);
  }

  counts(key: string, usual?: number[]): number[] {
    const list = this.checked(key, usual, 'a list of sizes', Array.isArray);
    return list === usual ? list : list.map((_, index) => this.count(`${key}.${index}`));
  }

  flag(key: string, usual = false): boolean {
    if (this.raw(key) === null) return false;
    return this.checked(key, usual, 'true or false', (value) => typeof value === 'boolean');
  }

  choice<T extends string>(key: string, choices: readonly T[], usual: T): T {
    return this.checked(key, usual, choices.join(' or '), (value) => choices.includes(value as T));
  }

  private raw(key: string): unknown {
    this.asked.add(key);
    return this.config.get(`${this.name}.${key}`);
  }

  private checked<T>(key: string, usual: T | undefined, wanted: string, fits: (value: unknown) => boolean): T {
    const value = this.raw(key);
    if (value === undefined && usual !== undefined) return usual;
    if (fits(value)) return value as T;
    const seen =
      value === undefined ? 'missing' : isObject(value) ? 'a section' : Array.isArray(value) ? 'a list' : toJson(value);
    throw this.problem(key, `should be ${wanted}, but is ${seen.slice(0, 200)}`);
  }
}
