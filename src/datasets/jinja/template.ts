/**
 * Jinja as transformers runs it, with Python's values. The Jinja libraries for JavaScript print numbers, booleans and
 * dicts otherwise, which changes tokens in silence. What is not supported here is refused by name.
 */
import type { JsonObject } from '../../base/json';
import { call, ExpressionParser, Scope, type Expression, type Filter } from './expressions';
import { GLOBALS } from './globals';
import { Tokens } from './lexer';
import { requireFit, spend, startBudget } from './limits';
import { textOf } from './printing';
import {
  Attributes,
  fromJson,
  isTrue,
  itemsOf,
  misuse,
  tuple,
  unsupported,
  type Callable,
  type Dict,
  type Value,
} from './values';

const MOST_SOURCE_CHARACTERS = 2 ** 20;

interface Output {
  text: string;
}

type Statement = (scope: Scope, output: Output) => 'break' | 'continue' | void;
type Target = (scope: Scope, value: Value) => void;

function write(output: Output, text: string): void {
  requireFit(output.text.length + text.length);
  output.text += text;
}

function captured(body: Statement, scope: Scope): string {
  const output = { text: '' };
  if (body(scope, output)) throw unsupported('"break" or "continue" inside a block whose output is captured');
  return output.text;
}

function loopAt(items: Value[], at: number): Attributes {
  const { length } = items;
  const counts = { index: at + 1, index0: at, revindex: length - at, revindex0: length - at - 1, length };
  const fields: Dict = new Map();
  for (const [name, count] of Object.entries({ ...counts, depth: 1, depth0: 0 })) fields.set(name, BigInt(count));
  fields.set('first', at === 0).set('last', at === length - 1);
  fields.set('previtem', items[at - 1]).set('nextitem', items[at + 1]);
  fields.set('cycle', (values) => values[at % values.length]);
  return new Attributes('loop', fields);
}

class StatementParser {
  private readonly expressions: ExpressionParser;

  constructor(private readonly tokens: Tokens) {
    this.expressions = new ExpressionParser(tokens);
  }

  /** The statements before one of these tags, or else up to the template's end. */
  block(...ends: string[]): Statement {
    const { tokens } = this;
    const statements: Statement[] = [];
    const isOver = (): boolean =>
      ends.length === 0 ? tokens.peek().kind === 'end' : tokens.word() === '{%' && ends.includes(tokens.word(1));
    while (!isOver()) statements.push(this.statement());
    return (scope, output) => {
      for (const statement of statements) {
        spend();
        const jump = statement(scope, output);
        if (jump) return jump;
      }
      return undefined;
    };
  }

  /** Closes the opening tag, and reads up to and including the tag `end`. */
  private body(end: string): Statement {
    this.tokens.expect('%}');
    const body = this.block(end);
    this.tokens.expect('{%', end, '%}');
    return body;
  }

  private statement(): Statement {
    const { tokens, expressions } = this;
    if (tokens.peek().kind === 'text') {
      const { text } = tokens.next();
      return (_, output) => write(output, text);
    }
    if (tokens.take('{{')) {
      const value = expressions.sequence();
      tokens.expect('}}');
      return (scope, output) => write(output, textOf(value(scope)));
    }
    tokens.expect('{%');
    const tag = tokens.name();
    switch (tag) {
      case 'if':
        return this.condition();
      case 'for':
        return this.loop();
      case 'set':
        return this.assignment();
      case 'macro': {
        const [name, macro] = [tokens.name(), this.macro(this.parameters(), 'endmacro')];
        return (scope) => void scope.own.set(name, macro(scope));
      }
      case 'call': {
        const [parameters, name, given] = [this.parameters(), tokens.name(), expressions.arguments()];
        const caller = this.macro(parameters, 'endcall');
        return (scope, output) => {
          const [positional, keywords] = given(scope);
          write(output, textOf(call(scope.get(name), positional, keywords.set('caller', caller(scope)))));
        };
      }
      case 'filter':
      case 'generation': {
        const text = this.filteredBody(tag === 'filter' ? [expressions.filter()] : [], `end${tag}`);
        return (scope, output) => write(output, textOf(text(scope)));
      }
      case 'break':
      case 'continue':
        tokens.expect('%}');
        return () => tag;
      default:
        throw unsupported(`the tag "${tag}" here`);
    }
  }

  private condition(): Statement {
    const { tokens } = this;
    const test = this.expressions.sequence(false);
    tokens.expect('%}');
    const body = this.block('elif', 'else', 'endif');
    const otherwise = tokens.take('{%', 'elif') ? this.condition() : this.otherwise('endif');
    return (scope, output) => (isTrue(test(scope)) ? body : otherwise)?.(scope, output);
  }

  private otherwise(end: string): Statement | undefined {
    if (this.tokens.take('{%', 'else')) return this.body(end);
    this.tokens.expect('{%', end, '%}');
    return undefined;
  }

  /** Each turn has a scope of its own, so what it sets is gone in the next. */
  private loop(): Statement {
    const { tokens, expressions } = this;
    const target = this.targets();
    tokens.expect('in');
    const source = expressions.sequence(false);
    const test = tokens.take('if') ? expressions.expression() : undefined;
    tokens.expect('%}');
    const [body, otherwise] = [this.block('else', 'endfor'), this.otherwise('endfor')];
    return (scope, output) => {
      const scopeOf = (item: Value): Scope => {
        const inner = new Scope(scope);
        spend();
        target(inner, item);
        return inner;
      };
      const items = itemsOf(source(scope)).filter((item) => !test || isTrue(test(scopeOf(item))));
      // Jinja runs the else block unless some turn reached the end of the body.
      let isDone = false;
      for (const [at, item] of items.entries()) {
        const inner = scopeOf(item);
        inner.own.set('loop', loopAt(items, at));
        const jump = body(inner, output);
        if (jump === 'break') break;
        isDone ||= !jump;
      }
      return isDone ? undefined : otherwise?.(new Scope(scope), output);
    };
  }

  private assignment(): Statement {
    const target = this.targets();
    const isInline = this.tokens.take('=');
    const value = isInline ? this.expressions.sequence() : this.filteredBody([], 'endset');
    if (isInline) this.tokens.expect('%}');
    return (scope) => void target(scope, value(scope));
  }

  private filteredBody(filters: Filter[], end: string): Expression {
    while (this.tokens.take('|')) filters.push(this.expressions.filter());
    const body = this.body(end);
    return (scope) => filters.reduce<Value>((text, filter) => filter(text, scope), captured(body, new Scope(scope)));
  }

  private targets(): Target {
    const targets = [this.target()];
    while (this.tokens.take(',')) targets.push(this.target());
    if (targets.length === 1) return targets[0];
    return (scope, value) => {
      const items = itemsOf(value);
      if (items.length !== targets.length)
        throw new Error(`the template unpacks ${items.length} values into ${targets.length} variables`);
      targets.forEach((target, at) => target(scope, items[at]));
    };
  }

  private target(): Target {
    const { tokens } = this;
    if (tokens.take('(')) {
      const inner = this.targets();
      tokens.expect(')');
      return inner;
    }
    const name = tokens.name();
    if (!tokens.take('.')) return (scope, value) => scope.own.set(name, value);
    const field = tokens.name();
    return (scope, value) => {
      const owner = scope.get(name);
      if (!(owner instanceof Attributes) || owner.kind !== 'namespace') throw misuse('set an attribute of', owner);
      owner.fields.set(field, value);
    };
  }

  private parameters(): [name: string, fallback?: Expression][] {
    const { tokens } = this;
    if (!tokens.take('(')) return [];
    return tokens.list(')', () => [tokens.name(), tokens.take('=') ? this.expressions.expression() : undefined]);
  }

  private macro(parameters: [string, Expression?][], end: string): (scope: Scope) => Callable {
    const start = this.tokens.names.length;
    const body = this.body(end);
    const [takesMore, takesKeywords] = ['varargs', 'kwargs'].map((name) => this.tokens.names.includes(name, start));
    return (scope) => (positional, keywords) => {
      const [inner, others] = [new Scope(scope), new Map(keywords)];
      parameters.forEach(([name, fallback], at) => {
        const isGiven = at < positional.length;
        inner.own.set(name, isGiven ? positional[at] : others.delete(name) ? keywords.get(name) : fallback?.(inner));
      });
      if (others.delete('caller')) inner.own.set('caller', keywords.get('caller'));
      if (takesMore) inner.own.set('varargs', tuple(positional.slice(parameters.length)));
      if (takesKeywords) inner.own.set('kwargs', others);
      if ((!takesMore && positional.length > parameters.length) || (!takesKeywords && others.size > 0))
        throw new Error('the template passes a macro an argument that the macro does not accept');
      return captured(body, inner);
    };
  }
}

export class JinjaTemplate {
  private readonly program: Statement;

  constructor(source: string) {
    if (source.length > MOST_SOURCE_CHARACTERS)
      throw new Error('the template is over the limit of a million characters');
    this.program = new StatementParser(new Tokens(source)).block();
  }

  render(variables: JsonObject): string {
    const given = fromJson(variables) as Map<string, Value>;
    startBudget();
    return captured(this.program, new Scope(undefined, new Map([...GLOBALS, ...given])));
  }
}
