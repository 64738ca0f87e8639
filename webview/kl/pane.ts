import { messageOf } from '../../src/protocol/errors';
import type { AnalysisRequest, InspectQuestion, InspectQuestions, Subject } from '../../src/protocol/inspect';
import type { CheckpointView, KlView } from '../../src/protocol/view';
import { request } from '../compare/ask';
import { notices } from '../dom';
import { send } from '../state';

/** One of the KL page's tabs. It is shown only while it is in front. */
export interface Pane {
  element: HTMLElement;
  show(shown: CheckpointView, view: KlView): void;
}

export function keyOf({ path, step }: Pick<CheckpointView, 'path' | 'step'>): string {
  return `${path}@${step}`;
}

export function subjectOf({ setup, path, step, summary: { measure, per } }: CheckpointView): Subject {
  return { setup, path, step, measure, per };
}

export function analyse(wanted: AnalysisRequest): void {
  send({ type: 'analyse', request: wanted });
}

/** Asks one kind of question. Only the latest answer is used, and a failure takes the place of `target`'s content. */
export function asker<Name extends keyof InspectQuestions>(
  name: Name,
  target: HTMLElement,
): (wanted: Parameters<InspectQuestions[Name]>[0], use: (answer: ReturnType<InspectQuestions[Name]>) => void) => void {
  let latest = 0;
  let asked = '';
  return (wanted, use) => {
    const mine = ++latest;
    // What is on screen belongs to the last question, so it is greyed until this one is answered.
    target.ariaBusy = String(asked !== (asked = JSON.stringify(wanted)));
    const question = { name, request: wanted } as InspectQuestion;
    request<ReturnType<InspectQuestions[Name]>>((id) => ({ type: 'inspect', id, question }))
      .then((answer) => mine === latest && use(answer))
      .catch((error) => mine === latest && target.replaceChildren(...notices([messageOf(error)])))
      .finally(() => mine === latest && (target.ariaBusy = 'false'));
  };
}
