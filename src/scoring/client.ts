import type { AnalysisJob } from '../protocol/analyses';
import { messageOf } from '../protocol/errors';
import type { DeviceName } from '../protocol/results';
import type { JobEvent, KlJob } from '../protocol/scorer';
import { chooseDevice, type DeviceChoice } from './chooseDevice';
import { ScorerProcess, type ScorerOptions } from './scorerProcess';

export type ScoringEvent = JobEvent | { type: 'device'; device: DeviceName; reason: string };

/** Scores a job in a child process. Aborting the signal kills that process; this settles once it is gone. */
export async function scoreJob(
  job: KlJob | AnalysisJob,
  choice: DeviceChoice,
  options: ScorerOptions,
  onEvent: (event: ScoringEvent) => void,
): Promise<void> {
  // A fresh process for each device, since a driver that fails may take its process down or keep memory.
  const open = async (device: DeviceName, hardwareOnly: boolean): Promise<ScorerProcess> => {
    let printed = '';
    const log = (text: string): void => {
      printed += text;
      options.log(text);
    };
    const scorer = new ScorerProcess({ ...options, log });
    try {
      await scorer.request({ type: 'open', device, hardwareOnly });
      return scorer;
    } catch (error) {
      await scorer.stop();
      // The runtime prints which library is missing, but leaves it out of its error.
      throw new Error(`${messageOf(error)}\n${printed}`, { cause: error });
    }
  };
  const { opened: scorer, device, reason } = await chooseDevice(choice, open, options.signal);
  try {
    onEvent({ type: 'device', device, reason });
    await scorer.request({ type: 'score', job, deviceReason: reason }, onEvent);
  } finally {
    await scorer.stop();
  }
}
