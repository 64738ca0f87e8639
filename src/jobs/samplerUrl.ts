/** The address of the user's inference server, and the jobs that it can serve. */
import { inputError } from '../base/errors';
import { asksForGrades, SAMPLER_KEY_VARIABLE, type KlJob } from '../protocol/jobs';
import type { ValueType } from './valueTypes';

function isPlainAddress(value: unknown): boolean {
  if (typeof value !== 'string' || !/^https?:\/\/[^\s?#@]+$/i.test(value)) return false;
  return URL.canParse(value);
}

/** An address goes into commands and Slurm's files, so one with a key in it is refused, and is never quoted. */
export const SERVER_ADDRESS: ValueType = {
  expected: `an address such as http://localhost:8000; put any API key in the environment variable ${SAMPLER_KEY_VARIABLE}, not in the address`,
  isValid: isPlainAddress,
  parse(text, where) {
    if (isPlainAddress(text.trim())) return text.trim();
    const cause = /[?#@]/.test(text)
      ? 'the address contains a user name, a password or a query string'
      : 'this is not an HTTP address';
    throw inputError(where, cause, `Use ${SERVER_ADDRESS.expected}`);
  },
  isTextInSettings: true,
};

/** A server stands for one model: the reference, or the job's only checkpoint. A watch has many. */
export function requireOneAuthor({ samplerUrl, text }: Pick<KlJob, 'samplerUrl' | 'text'>, checkpoints: number): void {
  const { source = 'auto', grade } = text ?? {};
  const isOnPolicy = source === 'checkpoint' || (source === 'auto' && asksForGrades(grade));
  if (samplerUrl !== undefined && isOnPolicy && checkpoints > 1)
    throw inputError(
      'Inference server',
      'a server runs one model, so it cannot sample responses from several checkpoints',
      'Score only the checkpoint that it serves, or sample without an inference server (--sampler-url)',
    );
}
