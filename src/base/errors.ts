/** What went wrong, for code that must react to it. Nothing may branch on the words of a message. */
export type ErrorCode =
  /** Any bad input that has no code of its own. */
  | 'invalid'
  /** A checkpoint's files are missing or cut short, as they are while the trainer saves it. */
  | 'incomplete'
  | 'deleted'
  /** A checkpoint was saved over while a job read it. */
  | 'changed'
  /** The trainer has dumped no rollouts that this checkpoint wrote. The checkpoint itself is sound. */
  | 'no-dump'
  /** A model's weights or outputs are NaN or infinite. */
  | 'not-finite'
  /** Each of a job's models is sound, but they cannot be compared with each other. */
  | 'mismatch'
  /** A device's values differ from the CPU's. */
  | 'wrong-result';

/** Something the user can mend. Its message names the file, the cause and the next step. */
export class InputError extends Error {
  override readonly name = 'InputError';

  constructor(
    message: string,
    readonly code: ErrorCode = 'invalid',
    /** The file, flag or setting that is at fault. */
    readonly where = '',
  ) {
    super(message);
  }
}

export function inputError(where: string, cause: string, nextStep: string, code?: ErrorCode): InputError {
  return new InputError(`${where}: ${cause}. ${nextStep}.`, code, where);
}

/** The user stopped the work, so there is nothing to report. */
export class Cancelled extends Error {
  constructor() {
    super('cancelled');
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A message names a CLI flag or command only in parentheses of its own, so that the editor can leave it out. */
export function withoutFlags(message: string): string {
  return message.replace(/ \((?:--|runlens )[a-z][^()]*\)/g, '');
}

/** An ErrorCode, or a system error's code such as ENOENT. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error ? String(error.code) : undefined;
}

/** An error as it is sent to another thread or process. Only bad input has a code. */
export interface SentError {
  message: string;
  code?: ErrorCode;
}

export function errorToSend(error: unknown): SentError {
  return { message: messageOf(error), ...(error instanceof InputError && { code: error.code }) };
}

export function receivedError({ message, code }: SentError): Error {
  return code ? new InputError(message, code) : new Error(message);
}

/** The InputError that `work` throws, if any. */
export function errorOf(work: () => unknown): InputError | undefined {
  try {
    return void work();
  } catch (error) {
    if (error instanceof InputError) return error;
    throw error;
  }
}

/** Passes each message on only the first time. A job's checkpoints often give the same warning. */
export function onceEach(tell: (message: string) => void): (message: string) => void {
  const told = new Set<string>();
  return (message) => {
    if (!told.has(message)) tell(message);
    told.add(message);
  };
}
