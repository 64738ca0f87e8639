import type { JsonObject } from '../../base/json';
import type { ChatTemplate } from '../chat/chatTemplate';
import { MARKER } from '../chat/turns';
import type { TextTokenizer } from '../tokenizer/tokenizer';
import { keptTurns, strippedTurns, type Interlude, type Turns } from './rolloutTurns';

const MAX_EXCHANGES = 8;
const STAND_IN = 'xqzjx';
/** Runs often set `enable_thinking`, which changes the generation prompt. */
const LIKELY_VARIABLES: JsonObject[] = [{}, { enable_thinking: false }, { enable_thinking: true }];

/** The template's text around the messages of a conversation. It has one more piece than there are messages. */
interface Frame {
  pieces: string[];
  /** The pieces without special tokens, as a rollout dump shows them. */
  stripped: string[];
  exchanges: number;
  variables: JsonObject;
}

export interface RolloutContext {
  ids: number[];
  /** The text of those ids, with its special tokens. */
  text: string;
  templated: boolean;
  /** The template's variables that fit the prompt, if its special tokens were put back. */
  variables?: JsonObject;
  /** Why this may differ from what the policy saw. */
  doubt?: string;
}

const hasWords = (text: string): boolean => /\p{L}/u.test(text);

/** Extracts each message's text, matching every piece of the template at its first occurrence. */
function textsBetween(text: string, pieces: string[]): string[] | undefined {
  const [first, last] = [pieces[0], pieces[pieces.length - 1]];
  if (!text.startsWith(first) || !text.endsWith(last) || text.length < first.length + last.length) return undefined;
  let rest = text.slice(first.length, text.length - last.length);
  const texts: string[] = [];
  for (const piece of pieces.slice(1, -1)) {
    const at = rest.indexOf(piece);
    if (at < 0) return undefined;
    texts.push(rest.slice(0, at));
    rest = rest.slice(at + piece.length);
  }
  return [...texts, rest];
}

/** Puts back the special tokens that a trainer dropped when it decoded its prompts for a dump. */
export class RolloutRebuilder {
  /** Frames with the most messages come first, since a shorter one would take role headers for text. */
  private readonly frames: Frame[] = [];
  private readonly interludes = new Map<string, Interlude[]>();

  constructor(
    private readonly template: ChatTemplate,
    private readonly tokenizer: TextTokenizer,
    private readonly variables: JsonObject,
  ) {
    for (let exchanges = MAX_EXCHANGES; exchanges >= 0; exchanges--) {
      const roles = [...Array.from({ length: exchanges }, () => ['user', 'assistant']).flat(), 'user'];
      for (const all of [['system', ...roles], roles]) {
        const frames = LIKELY_VARIABLES.flatMap((likely) => this.frame(all, { ...likely, ...variables }, exchanges));
        const ending = ({ stripped }: Frame): number => stripped[stripped.length - 1].length;
        this.frames.push(...frames.sort((first, second) => ending(second) - ending(first)));
      }
    }
  }

  contextOf(prompt: string): RolloutContext {
    const { tokenizer, template } = this;
    const asItStands = { ids: tokenizer.encodeRendered(prompt), text: prompt, templated: false };
    // ms-swift and early TRL keep the special tokens, and a model with no template had none to lose.
    if (!template.exists || tokenizer.encode(prompt).some((id) => tokenizer.isSpecial(id))) return asItStands;

    const fits = this.frames.flatMap((frame) => {
      const texts = textsBetween(prompt, frame.stripped);
      return texts ? [{ frame, texts }] : [];
    });
    // A boundary that leaves only white space behind could be anywhere.
    const clear = fits.find(({ frame }) => frame.stripped.slice(1, -1).every(hasWords));
    const text = clear?.frame.pieces.map((piece, at) => piece + (clear.texts[at] ?? '')).join('') ?? '';
    const ids = tokenizer.encode(text);
    if (!clear || this.strip(ids) !== prompt)
      return {
        ...asItStands,
        doubt: "the dumped prompts have no special tokens, and do not match the model's chat template",
      };
    const { frame, texts } = clear;
    return { ids, text, templated: true, variables: frame.variables, doubt: this.doubtOf(frame, texts) };
  }

  /** Tells the policy's turns in a response from those of its tools and users. */
  turnsOf(context: RolloutContext, response: string, splitByCount = false): Turns {
    if (context.variables) return strippedTurns(context.text, response, this.interludesOf(context.variables));
    const interludes = LIKELY_VARIABLES.flatMap((likely) => this.interludesOf({ ...likely, ...this.variables }));
    const count = splitByCount ? (text: string): number => this.tokenizer.encode(text).length : undefined;
    const ends = [...this.template.endIds].flatMap((id) => this.tokenizer.tokenOf(id) ?? []);
    return keptTurns(context.text, response, interludes, ends, count);
  }

  private interludesOf(variables: JsonObject): Interlude[] {
    const key = JSON.stringify(variables);
    const known = this.interludes.get(key) ?? ['tool', 'user'].flatMap((role) => this.interlude(role, variables));
    this.interludes.set(key, known);
    return known;
  }

  private interlude(role: string, variables: JsonObject): Interlude[] {
    const [one, two] = [[role], [role, role]].map((roles) =>
      this.frame(['user', 'assistant', ...roles], variables, 1).at(0),
    );
    if (!one) return [];
    const piece = ({ pieces, stripped }: Frame, at: number): Interlude['opening'] => ({
      whole: pieces[at],
      stripped: stripped[at],
    });
    const endOf = (text: string): string => {
      const id = this.tokenizer.encode(text).find((each) => this.tokenizer.isSpecial(each));
      const token = id === undefined ? '' : (this.tokenizer.tokenOf(id) ?? '');
      return text.slice(0, text.indexOf(token) + token.length);
    };
    const [opening, closing] = [piece(one, 2), piece(one, 3)];
    const heading = closing.whole.slice(endOf(closing.whole).length).trimStart() || closing.whole;
    const between = role === 'tool' && two ? piece(two, 3) : undefined;
    return [{ opening, closing, between, end: endOf(opening.whole), heading }];
  }

  private doubtOf(frame: Frame, texts: string[]): string | undefined {
    const headings = this.frames.find(({ exchanges }) => exchanges === 1)?.stripped.slice(-3) ?? [];
    const [toUser, toAssistant] = [headings.at(1) ?? '', frame.stripped[frame.stripped.length - 1]];
    if (!frame.stripped.some(hasWords) || !hasWords(toUser))
      return 'without its special tokens the chat template does not show where turns begin, so each prompt is treated as one user turn';
    const holdsTurn = (text: string): boolean => text.includes(toUser) || text.includes(toAssistant);
    return texts.some(holdsTurn) ? 'some prompts contain turns that could not be separated' : undefined;
  }

  private strip(ids: number[]): string {
    return this.tokenizer.decode(ids.filter((id) => !this.tokenizer.isSpecial(id)));
  }

  private frame(roles: string[], variables: JsonObject, exchanges: number): Frame[] {
    const messages = roles.map((role) => ({ role, content: MARKER }));
    let rendered: string;
    try {
      rendered = this.template.render(messages, variables, true);
    } catch {
      // Some templates refuse a system message.
      return [];
    }
    const pieces = rendered.split(MARKER);
    // A tokenizer may not know the marker character, so a word replaces it.
    const stripped = this.strip(this.tokenizer.encode(pieces.join(STAND_IN))).split(STAND_IN);
    return pieces.length === roles.length + 1 && stripped.length === pieces.length
      ? [{ pieces, stripped, exchanges, variables }]
      : [];
  }
}
