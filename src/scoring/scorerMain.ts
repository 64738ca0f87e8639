// The scorer process: opens one device, scores one job, and is then killed, which is the sure way to free a GPU.
import { InputError, messageOf } from '../protocol/errors';
import type { CheckedDevice, FromScorer, ToScorer } from '../protocol/scorer';
import { runAnalysisJob } from './analysisJob';
import { checkDevice } from './deviceCheck';
import { runKlJob } from './job';

let device: CheckedDevice | undefined;

function send(message: FromScorer): void {
  process.send?.(message);
}

async function handle(request: ToScorer): Promise<void> {
  if (request.type === 'open') device = await checkDevice(request.device, request.hardwareOnly);
  else if (!device) throw new Error('no device is open');
  else if ('kind' in request.job) await runAnalysisJob(request.job, device.name, send);
  else await runKlJob(request.job, { ...device, reason: request.deviceReason }, send);
}

process.on('message', (request: ToScorer) => {
  handle(request).then(
    () => send({ type: 'done' }),
    (error: unknown) => {
      if (!(error instanceof InputError)) console.error(error);
      send({ type: 'failed', message: messageOf(error), badInput: error instanceof InputError });
    },
  );
});

// Without its host nobody would save the results or free the device.
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
