import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { Session } from 'node:inspector/promises';

const MEGABYTES = 'Math.round((process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers) / 2 ** 20)';
/** Also those that do not keep the process alive, which process.getActiveResourcesInfo leaves out. */
const TIMERS = '(function () { return this.filter((timer) => timer._destroyed === false).length; })';
const TIMER_PROTOTYPE = '((timer) => (clearTimeout(timer), Object.getPrototypeOf(timer)))(setTimeout(() => {}))';

type Post = (method: string, parameters?: object) => Promise<Record<string, { value?: number; objectId?: string }>>;

/** The inspector's way into this thread and into RunLens's log worker. */
async function connect(): Promise<{ session: Session; host: Post; worker: Post }> {
  const session = new Session();
  session.connect();
  const attached = new Promise<string>((resolve) =>
    session.on('NodeWorker.attachedToWorker', ({ params }) => {
      if (params.workerInfo.url.endsWith('logWorker.js')) resolve(params.sessionId);
    }),
  );
  await session.post('NodeWorker.enable', { waitForDebuggerOnStart: false });
  const sessionId = await attached;
  const worker: Post = async (method, params) => {
    const reply = once(session, 'NodeWorker.receivedMessageFromWorker');
    const message = JSON.stringify({ id: 1, method, params });
    await session.post('NodeWorker.sendMessageToWorker', { sessionId, message });
    return JSON.parse((await reply)[0].params.message).result;
  };
  return { session, host: (method, params) => session.post(method, params) as never, worker };
}

async function megabytes(post: Post): Promise<number> {
  // The second pass frees the buffers that the first found dead.
  for (let pass = 0; pass < 2; pass++) await post('HeapProfiler.collectGarbage');
  return (await post('Runtime.evaluate', { expression: MEGABYTES })).result.value;
}

async function timers(post: Post): Promise<number> {
  const objectGroup = 'timers';
  const { result } = await post('Runtime.evaluate', { expression: TIMER_PROTOTYPE, objectGroup });
  const { objects } = await post('Runtime.queryObjects', { prototypeObjectId: result.objectId, objectGroup });
  const counted = await post('Runtime.callFunctionOn', { objectId: objects.objectId, functionDeclaration: TIMERS });
  // Or the inspector would keep these timers, and all that their callbacks hold.
  await post('Runtime.releaseObjectGroup', { objectGroup });
  return counted.result.value;
}

function descriptors(): { target: string; watches: number }[] {
  return readdirSync('/proc/self/fd').flatMap((number) => {
    try {
      const watches = readFileSync(`/proc/self/fdinfo/${number}`, 'utf8').split('inotify wd').length - 1;
      return { target: readlinkSync(`/proc/self/fd/${number}`), watches };
    } catch {
      return [];
    }
  });
}

/** What the extension host holds after a full garbage collection. Of open files, those in `folder` count. */
export async function resourcesInUse(folder: string): Promise<Record<string, number>> {
  const { session, host, worker } = await connect();
  try {
    const children = execFileSync('ps', ['--ppid', String(process.pid), '-o', 'args='], { encoding: 'utf8' });
    return {
      hostMb: await megabytes(host),
      workerMb: await megabytes(worker),
      hostTimers: await timers(host),
      workerTimers: await timers(worker),
      watches: descriptors().reduce((total, { watches }) => total + watches, 0),
      openFiles: descriptors().filter(({ target }) => target.startsWith(folder)).length,
      scorers: children.split('\n').filter((line) => line.includes('scorer.js')).length,
    };
  } finally {
    session.disconnect();
  }
}
