import type { LogSink } from '../../reader';

const AXES = new Map([
  ['/time', 'elapsed seconds'],
  ['/iter', 'the iteration'],
]);
const ORIGINALS = ['', '/step', '/frame', '/mean'];

/** rsl_rl and rl_games write a curve again as `NAME/time` or `NAME/iter`, with another number in place of the step. */
export class CopiesOnOtherAxes {
  private readonly copies = new Set<string>();
  private copiesByIteration = false;

  constructor(private readonly sink: LogSink) {}

  /** The maps hold the values that were written just before this one. */
  has(tag: string, value: number, current: Map<string, number>, previous: Map<string, number>): boolean {
    if (!tag.endsWith('/time') && !tag.endsWith('/iter')) return false;
    if (this.copies.has(tag)) return true;
    const split = tag.lastIndexOf('/');
    const [name, axis] = [tag.slice(0, split), tag.slice(split)];
    const repeats = ORIGINALS.some((end) => Object.is(current.get(name + end) ?? previous.get(name + end), value));
    // Some copies by iteration are written before their original.
    if (!repeats && !(axis === '/iter' && this.copiesByIteration)) return false;
    this.copiesByIteration ||= axis === '/iter';
    this.copies.add(tag);
    this.sink.skipped(`"${axis}" tag that duplicates another curve with ${AXES.get(axis)} as its step`);
    return true;
  }
}
