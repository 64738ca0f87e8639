import { messageOf } from '../base/errors';

const RETRY_EVERY_MS = 30_000;

const waiting = new Set<() => unknown>();
let timer: NodeJS.Timeout | undefined;

function retry(): void {
  for (const save of waiting) {
    try {
      save();
      waiting.delete(save);
    } catch {
      // The user has already been warned.
    }
  }
  if (waiting.size > 0) return;
  clearInterval(timer);
  timer = undefined;
  process.off('exit', retry);
}

/** A result that no disk takes is kept in memory and tried again, until the process ends. True if it is saved. */
export function saveOrKeep(save: () => unknown, warn: (message: string) => void): boolean {
  // Waiting saves go first, or they would later overwrite a newer version of their file.
  if (waiting.size > 0) retry();
  try {
    save();
    return true;
  } catch (error) {
    if (!timer) {
      warn(`${messageOf(error)} RunLens will retry saving every 30 seconds while it is running.`);
      timer = setInterval(retry, RETRY_EVERY_MS).unref();
      process.on('exit', retry);
    }
    waiting.add(save);
    return false;
  }
}
