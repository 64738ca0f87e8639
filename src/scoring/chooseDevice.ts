import { inputError, messageOf } from '../protocol/errors';
import type { DeviceName } from '../protocol/results';
import { DEVICE_LABELS } from '../protocol/labels';

export type DeviceChoice = DeviceName | 'auto';

/** Opens a device, or throws with the reason. */
export type OpenDevice<T> = (device: DeviceName, hardwareOnly: boolean) => Promise<T>;

/** The runtime's errors run to several lines of source locations; the log keeps them whole. */
function shortReason(error: unknown): string {
  const message = messageOf(error);
  const library = /(lib[\w.+-]+\.so[\d.]*): cannot open shared object/.exec(message)?.[1];
  if (library)
    return library.includes('onnxruntime_providers')
      ? 'its provider libraries are not installed'
      : `${library} was not found`;
  if (/Failed to get a WebGPU adapter|No supported adapters/i.test(message)) return 'no adapter was found';
  if (/backend not found|no available backend/i.test(message)) return 'this build of the runtime does not have it';
  return message.trim().split('\n')[0].slice(0, 300).replace(/\.$/, '');
}

function gpusOn(platform: NodeJS.Platform): DeviceName[] {
  if (platform === 'win32') return ['webgpu', 'dml'];
  return platform === 'linux' ? ['cuda', 'webgpu'] : ['webgpu'];
}

/** `auto` takes the first device that works. A device asked for by name works or is refused. */
export async function chooseDevice<T>(
  choice: DeviceChoice,
  open: OpenDevice<T>,
  signal: AbortSignal,
  platform: NodeJS.Platform = process.platform,
): Promise<{ opened: T; device: DeviceName; reason: string }> {
  const passedOver: string[] = [];
  const gpus = choice === 'auto' ? gpusOn(platform) : choice === 'cpu' ? [] : [choice];
  for (const device of gpus) {
    try {
      const opened = await open(device, choice === 'auto');
      const why = choice === 'auto' ? 'chosen automatically' : 'asked for by name';
      return { opened, device, reason: [`${why} and checked against the CPU`, ...passedOver].join('; ') };
    } catch (error) {
      signal.throwIfAborted();
      if (choice !== 'auto')
        throw inputError(
          `Device ${device}`,
          `it cannot be used: ${shortReason(error)}`,
          'Set it up, or choose the device "auto" or "cpu"',
        );
      passedOver.push(`${DEVICE_LABELS[device]}: ${shortReason(error)}`);
    }
  }
  const reason = choice === 'auto' ? `no GPU is usable; ${passedOver.join('; ')}` : 'asked for by name';
  try {
    return { opened: await open('cpu', false), device: 'cpu', reason };
  } catch (error) {
    signal.throwIfAborted();
    throw new Error(`the scorer cannot start: ${shortReason(error)}`, { cause: error });
  }
}
