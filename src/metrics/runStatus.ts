export const DEFAULT_STALLED_AFTER_MS = 15 * 60_000;

export type RunState =
  | { kind: 'running' | 'unconfirmed' | 'stalled' | 'ended' | 'finished' }
  | { kind: 'crashed'; reason: string; file: string; line?: number };

export function stateLabel(state: RunState): string {
  return state.kind === 'crashed' ? `crashed: ${state.reason}` : state.kind;
}

/** A run's state, or the reason why it is not known. */
export type RunStatus = RunState['kind'] | 'reading' | 'unreadable' | 'missing';

export const STATUS_MEANINGS: Record<RunStatus, string> = {
  running: 'Its logs are being written.',
  unconfirmed:
    'Its logs changed recently, but RunLens has not seen them grow. It may be running, or it may have just been copied.',
  stalled: 'It was running, but its logs have stopped growing.',
  ended: 'Its logs are no longer being written, and they do not say how training ended.',
  finished: 'It reached its last step, or its log says that training finished.',
  crashed: 'Its latest launch failed with an error or was killed.',
  reading: 'Its logs are still being read.',
  unreadable: 'No metrics could be read from its logs.',
  missing: 'It was moved or deleted, or its disk is not mounted.',
};

/** The values that scripts rely on in JSON. The exact status goes in a field beside it. */
export type CoarseStatus = Exclude<RunStatus, 'unconfirmed' | 'ended'>;

export function coarseStatus(status: RunStatus): CoarseStatus {
  return status === 'ended' ? 'stalled' : status === 'unconfirmed' ? 'running' : status;
}

/** True if more rows can be expected at any moment. */
export function mayBeRunning(status: RunStatus | undefined): boolean {
  return status === 'running' || status === 'unconfirmed';
}
