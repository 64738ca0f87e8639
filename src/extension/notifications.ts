import * as vscode from 'vscode';
import { Cancelled, InputError, messageOf, withoutFlags } from '../base/errors';

/** A message as the editor shows it. Notifications turn [text](command:…) into links, and messages quote users' files. */
export function plain(message: string): string {
  return withoutFlags(message).replaceAll('](', ']\u200b(');
}

/** Pickers and the status bar turn $(name) into an icon. */
export function withoutIcons(text: string): string {
  return text.replaceAll('$(', '$\u200b(');
}

/** Only a notification has a Cancel button. Cancelling ends the work with a Cancelled error. */
export async function withCancellableProgress<T>(
  title: string,
  work: (report: (message: string, fraction?: number) => void, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const options = { location: vscode.ProgressLocation.Notification, title: plain(title), cancellable: true };
  return vscode.window.withProgress(options, async (progress, token) => {
    const cancellation = new AbortController();
    token.onCancellationRequested(() => cancellation.abort(new Cancelled()));
    let shown = 0;
    const report = (message: string, fraction?: number): void => {
      progress.report({
        message: plain(message),
        increment: fraction === undefined ? undefined : (fraction - shown) * 100,
      });
      shown = fraction ?? shown;
    };
    return work(report, cancellation.signal).finally(() => cancellation.signal.throwIfAborted());
  });
}

/** A dismissed prompt cancels the command that showed it. */
export async function answered<T>(prompt: Thenable<T | undefined>): Promise<T> {
  const answer = await prompt;
  if (answer === undefined) throw new Cancelled();
  return answer;
}

/** Shows and logs an error. A cancellation is not an error. */
export function reportError(error: unknown, log: vscode.LogOutputChannel): void {
  if (error instanceof Cancelled) return;
  // Any error other than bad input is a bug, so its stack is logged.
  log.error(error instanceof Error && !(error instanceof InputError) ? error : messageOf(error));
  void vscode.window.showErrorMessage(plain(messageOf(error)), 'Show log').then((choice) => choice && log.show());
}
