import { join } from 'node:path';
import { checkpointsIn } from '../../checkpoints/runFolder';
import type { JobRequest } from '../../jobs/request';
import type { Result } from '../../results/kinds';
import { copyMissing, Replay, SAMPLE_RUNS, SAMPLE_SAMPLING, sampleChoices } from '../../runs/sampleRun';
import { rememberChoices } from '../../store/choices';
import type { Services } from '../services';
import { klRequest } from '../settings';

const REPLAY_MS = 20_000;

/** The walkthrough's steps. Each works by itself, in any order, on the user's own copy of the sample. */
export class SampleTour {
  private replaying: Replay | undefined;

  constructor(private readonly services: Services) {}

  async open(): Promise<void> {
    this.services.panels.open(join(await this.copy(), SAMPLE_RUNS[0]), 'metrics');
  }

  /** Resolves when the replay has started. */
  async replay(onError: (error: unknown) => void): Promise<void> {
    const sample = await this.copy();
    if (this.replaying?.isOver !== false) {
      this.replaying = new Replay(join(sample, SAMPLE_RUNS[0]), sample);
      this.services.context.subscriptions.push(this.replaying);
      this.replaying.play(REPLAY_MS).catch(onError);
    }
    this.services.panels.open(this.replaying.path, 'metrics');
    await this.services.logs.ask('rescan');
  }

  /** Scores both runs under one setup, so that they can be compared. Resolves with the results of the one that is shown. */
  async computeKl(): Promise<Result[]> {
    const sample = await this.copy();
    const [shown, other] = SAMPLE_RUNS.map((name) => join(sample, name));
    const choices = sampleChoices(sample);
    const requestFor = (run: string): JobRequest => {
      rememberChoices(run, choices);
      return { ...klRequest(run, checkpointsIn(run), choices), sampling: SAMPLE_SAMPLING };
    };
    const { panels, jobs } = this.services;
    panels.open(shown, 'kl');
    const results = await jobs.run(requestFor(shown));
    await jobs.runInBackground(requestFor(other), new AbortController().signal, () => undefined);
    return results;
  }

  async compare(): Promise<void> {
    const sample = await this.copy();
    this.services.panels.comparisons.open(SAMPLE_RUNS.toReversed().map((name) => join(sample, name)));
  }

  private async copy(): Promise<string> {
    const { context, folders } = this.services;
    copyMissing(context.asAbsolutePath('media/sample'), folders.sample);
    await folders.addSample();
    return folders.sample;
  }
}
