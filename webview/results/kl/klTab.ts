import type { AnalysisRequest, Subject } from '../../../src/protocol/inspect';
import { resultKeyOf } from '../../../src/results/result';
import type { KlCheckpoint, ResultsView } from '../../../src/results/view';
import { send } from '../../state';

/** One of the tabs inside the KL pane. Only the tab in front is drawn. */
export interface KlTab {
  element: HTMLElement;
  show(shown: KlCheckpoint, view: ResultsView<KlCheckpoint>): void;
}

export function subjectOf(checkpoint: KlCheckpoint): Subject {
  const { measure, per } = checkpoint.summary;
  return { ...resultKeyOf(checkpoint), measure, per };
}

export function analyse(wanted: AnalysisRequest): void {
  send({ type: 'analyse', request: wanted });
}

/** Why the checkpoint cannot be run again for an analysis, or an empty text if it can. */
export function whyNoAnalysis({ name, path }: KlCheckpoint, { deleted }: ResultsView<KlCheckpoint>): string {
  return deleted.includes(path) ? `This needs the weights of ${name}, which has been deleted.` : '';
}
