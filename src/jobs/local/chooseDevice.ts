import { errorToSend, inputError, messageOf } from '../../base/errors';
import { DEVICE_LABELS, type DeviceName } from '../../results/result';
import { cannotScore, PLATFORM } from './installation';

export type DeviceChoice = DeviceName | 'auto';

/** Opens a device, or throws with the reason. */
export type OpenDevice<T> = (device: DeviceName, hardwareOnly: boolean) => Promise<T>;

/** The runtime's errors run to several lines of source locations; the log keeps them whole. */
function shortReason(error: unknown): string {
  const message = messageOf(error);
  const library = /(lib[\w.+-]+\.so[\d.]*): cannot open shared object/.exec(message)?.[1];
  if (library?.includes('onnxruntime_providers')) return 'its provider libraries are not installed';
  if (library === 'libcuda.so.1') return 'no NVIDIA driver is installed';
  if (library) return `${library} was not found`;
  const detail = /CU\w+ failure \d+: ([^;\n]+?) ;|Failed to load library \S[^\n]*? with error: ([^\n]+)/.exec(message);
  if (detail) return detail[1] ?? detail[2];
  if (/Failed to get a WebGPU adapter|No supported adapters/i.test(message)) return 'no GPU adapter was found';
  if (/backend not found|no available backend/i.test(message)) return 'this build of ONNX Runtime does not include it';
  return message.trim().split('\n')[0].slice(0, 300).replace(/\.$/, '');
}

export function gpusOn(platform: NodeJS.Platform): DeviceName[] {
  if (platform === 'win32') return ['webgpu', 'dml'];
  return platform === 'linux' ? ['cuda', 'webgpu'] : ['webgpu'];
}

/** The error's `cause` is the reason alone, without the advice, for the doctor to show. */
function refusal(device: DeviceName, error: unknown): Error {
  const cause = shortReason(error);
  const nextStep =
    'Run "Check my set-up" (runlens doctor) to see what is missing, or choose the device "auto" or "cpu"';
  return Object.assign(
    inputError(`Device ${device}`, `this device cannot be used: ${cause}`, nextStep, errorToSend(error).code),
    { cause },
  );
}

/** The binding is missing, or was built for another C library. */
function startFailure(error: unknown): Error {
  const message = messageOf(error);
  if (/Cannot find module '[^']*onnxruntime/.test(message))
    return cannotScore(`this copy of RunLens has no model runtime for ${PLATFORM}`);
  const unloadable = /^Error: (.*)[^]*ERR_DLOPEN_FAILED/m.exec(message)?.[1];
  if (unloadable) return cannotScore(`the model runtime failed to load (${unloadable.trim()})`);
  return new Error(`the scorer cannot start: ${shortReason(error)}`, { cause: error });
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
      const why = choice === 'auto' ? 'chosen automatically' : 'requested explicitly';
      return { opened, device, reason: [`${why} and checked against the CPU`, ...passedOver].join('; ') };
    } catch (error) {
      signal.throwIfAborted();
      if (choice !== 'auto') throw refusal(device, error);
      passedOver.push(`${DEVICE_LABELS[device]}: ${shortReason(error)}`);
    }
  }
  const reason = choice === 'auto' ? `no GPU is usable; ${passedOver.join('; ')}` : 'requested explicitly';
  try {
    return { opened: await open('cpu', false), device: 'cpu', reason };
  } catch (error) {
    signal.throwIfAborted();
    throw startFailure(error);
  }
}
