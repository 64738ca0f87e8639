import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { messageOf } from '../../base/errors';
import { inBatches } from '../../metrics/table/export';
import { printable } from './text';

const CLEAR_LINE = '\r\x1b[K';
const LOGGED_EVERY_MS = 10_000;

let statusShown = false;
let statusLoggedAt = performance.now();

export function note(message: string): void {
  process.stderr.write(`${statusShown ? CLEAR_LINE : ''}${printable(message)}\n`);
  statusShown = false;
}

export function warn(message: string): void {
  note(`warning: ${message}`);
}

/** Redrawn in place on a terminal; an occasional line in a batch job's log. */
export function showStatus(message: string): void {
  if (process.stderr.isTTY) {
    process.stderr.write(CLEAR_LINE + printable(message).slice(0, (process.stderr.columns || 80) - 1));
    statusShown = true;
  } else if (performance.now() - statusLoggedAt >= LOGGED_EVERY_MS) {
    statusLoggedAt = performance.now();
    note(message);
  }
}

/** Standard output could not be written, so the command must end. */
export class OutputError extends Error {
  constructor(cause: unknown) {
    super(
      `the output is incomplete because it could not be written (${messageOf(cause)}). Free some disk space, or redirect it elsewhere.`,
    );
  }
}

/** Returns false if the reader is slow. Files are written directly, since Node's stream ignores a partial write. */
function writeOut(text: string): boolean {
  if (process.stdout instanceof Socket) return process.stdout.write(text);
  try {
    writeFileSync(1, text);
    return true;
  } catch (error) {
    throw new OutputError(error);
  }
}

export function clearStatus(): void {
  if (statusShown) process.stderr.write(CLEAR_LINE);
  statusShown = false;
}

export function printResult(text: string): void {
  clearStatus();
  writeOut(`${text}\n`);
}

/** Waits for a slow reader, so that a large table is never held in memory. */
export async function printPieces(pieces: Iterable<string>): Promise<void> {
  for (const piece of pieces) if (!writeOut(piece)) await once(process.stdout, 'drain');
}

/** Like printResult, for a text that may be too long for one string. */
export async function printLongResult(pieces: Iterable<string>): Promise<void> {
  clearStatus();
  await printPieces(inBatches(pieces));
  await printPieces(['\n']);
}
