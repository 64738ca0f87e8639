/** Parses Jinja's expressions into functions of a scope. */
import { FILTERS, named } from './filters';
import type { Tokens } from './lexer';
import { counted } from './limits';
import { attributeOf, itemOf, sliceOf } from './members';
import { COMPARISONS, multiply, OPERATORS, TESTS } from './operators';
import {
  isDict,
  isNumber,
  isTrue,
  itemsOf,
  keyIn,
  misuse,
  stringIn,
  tableOf,
  tuple,
  type Keywords,
  type Value,
} from './values';

export class Scope {
  constructor(
    private readonly outer?: Scope,
    readonly own = new Map<string, Value>(),
  ) {}

  get(name: string): Value {
    return this.own.has(name) ? this.own.get(name) : this.outer?.get(name);
  }
}

export type Expression = (scope: Scope) => Value;
type Arguments = (scope: Scope) => [positional: Value[], keywords: Keywords];
export type Filter = (value: Value, scope: Scope) => Value;

const CONSTANTS = tableOf<Value>({ true: true, True: true, false: false, False: false, none: null, None: null });
const NO_ARGUMENTS: Arguments = () => [[], new Map()];
const NONE: Expression = () => null;

export function call(callee: Value, positional: Value[], keywords: Keywords): Value {
  if (typeof callee !== 'function') throw misuse('call', callee);
  return counted(callee(positional, keywords));
}

export class ExpressionParser {
  constructor(private readonly tokens: Tokens) {}

  /** One expression, or a tuple of several. After `for … in`, an `if` belongs to the loop. */
  sequence(withCondition = true): Expression {
    const item = (): Expression => (withCondition ? this.expression() : this.or());
    const items = [item()];
    if (this.tokens.word() !== ',') return items[0];
    while (this.tokens.take(',') && ![')', '%}', '}}'].includes(this.tokens.word())) items.push(item());
    return (scope) => tuple(items.map((each) => each(scope)));
  }

  expression(): Expression {
    let result = this.or();
    while (this.tokens.take('if')) {
      const [value, condition] = [result, this.or()];
      const otherwise = this.tokens.take('else') ? this.expression() : undefined;
      result = (scope) => (isTrue(condition(scope)) ? value(scope) : otherwise?.(scope));
    }
    return result;
  }

  /** The arguments in brackets, if any follow. */
  arguments(): Arguments {
    const { tokens } = this;
    if (!tokens.take('(')) return NO_ARGUMENTS;
    const parts = tokens.list(')', () => {
      const spread = ['*', '**'].find((stars) => tokens.take(stars));
      const name = tokens.word(1) === '=' ? tokens.name() : undefined;
      if (name) tokens.expect('=');
      return { spread, name, read: this.expression() };
    });
    return (scope) => {
      let positional: Value[] = [];
      const keywords: Keywords = new Map();
      for (const { spread, name, read } of parts) {
        const value = read(scope);
        if (name) keywords.set(name, value);
        else if (!spread) positional.push(value);
        else if (spread === '*') positional = positional.concat(itemsOf(value));
        else if (isDict(value)) value.forEach((item, key) => keywords.set(stringIn(key), item));
        else throw misuse('take keyword arguments from', value);
      }
      return [positional, keywords];
    };
  }

  /** An unknown filter fails only when it is reached, since templates keep other engines' filters behind conditions. */
  filter(): Filter {
    const [name, given] = [this.tokens.name(), this.arguments()];
    return (value, scope) => {
      const [positional, keywords] = given(scope);
      return call(named(FILTERS, 'filter', name), [value, ...positional], keywords);
    };
  }

  private or(): Expression {
    return this.shortCircuit('or', true, () => this.shortCircuit('and', false, () => this.not()));
  }

  private shortCircuit(word: string, decisive: boolean, operand: () => Expression): Expression {
    const left = operand();
    if (!this.tokens.take(word)) return left;
    const right = this.shortCircuit(word, decisive, operand);
    return (scope) => {
      const value = left(scope);
      return isTrue(value) === decisive ? value : right(scope);
    };
  }

  private not(): Expression {
    if (!this.tokens.take('not')) return this.comparisons();
    const operand = this.not();
    return (scope) => !isTrue(operand(scope));
  }

  private comparisons(): Expression {
    const first = this.binary(0);
    const links: [(left: Value, right: Value) => boolean, Expression][] = [];
    for (;;) {
      const name = [...COMPARISONS.keys()].find((each) => this.tokens.take(...each.split(' ')));
      if (!name) break;
      links.push([named(COMPARISONS, 'comparison', name), this.binary(0)]);
    }
    if (links.length === 0) return first;
    return (scope) => {
      let left = first(scope);
      return links.every(([holds, right]) => holds(left, (left = right(scope))));
    };
  }

  private binary(level: number): Expression {
    if (level === OPERATORS.length) return this.filtered(this.signed());
    let result = this.binary(level + 1);
    while (OPERATORS[level].has(this.tokens.word())) {
      const operator = named(OPERATORS[level], 'operator', this.tokens.next().text);
      const [left, right] = [result, this.binary(level + 1)];
      result = (scope) => counted(operator(left(scope), right(scope)));
    }
    return result;
  }

  private signed(): Expression {
    const sign = this.tokens.take('-') ? -1n : this.tokens.take('+') ? 1n : undefined;
    if (sign === undefined) return this.members(this.primary());
    const operand = this.signed();
    return (scope) => {
      const value = operand(scope);
      if (!isNumber(value)) throw misuse('apply a unary + or - to', value);
      return multiply(sign, value);
    };
  }

  private filtered(operand: Expression): Expression {
    if (this.tokens.take('is')) return this.filtered(this.test(operand));
    if (!this.tokens.take('|')) return operand;
    const filter = this.filter();
    return this.filtered((scope) => filter(operand(scope), scope));
  }

  private test(operand: Expression): Expression {
    const { tokens } = this;
    const [negated, name] = [tokens.take('not'), tokens.name()];
    const isBare = tokens.isAtName
      ? !['else', 'or', 'and'].includes(tokens.word())
      : ['string', 'number'].includes(tokens.peek().kind) || ['[', '{'].includes(tokens.word());
    const [bare, given] = isBare ? [this.members(this.primary()), NO_ARGUMENTS] : [undefined, this.arguments()];
    return (scope) => named(TESTS, 'test', name)(operand(scope), bare ? bare(scope) : given(scope)[0][0]) !== negated;
  }

  private members(owner: Expression): Expression {
    const { tokens } = this;
    if (tokens.take('[')) return this.members(this.subscript(owner));
    if (tokens.word() === '(') {
      const given = this.arguments();
      return this.members((scope) => call(owner(scope), ...given(scope)));
    }
    if (!tokens.take('.')) return owner;
    const key = tokens.peek().kind === 'number' ? BigInt(tokens.next().text) : tokens.name();
    return this.members((scope) =>
      counted(typeof key === 'string' ? attributeOf(owner(scope), key) : itemOf(owner(scope), key)),
    );
  }

  private subscript(owner: Expression): Expression {
    const bounds: Expression[] = [];
    do bounds.push([':', ']'].includes(this.tokens.word()) ? NONE : this.expression());
    while (bounds.length < 3 && this.tokens.take(':'));
    this.tokens.expect(']');
    if (bounds.length === 1) return (scope) => counted(itemOf(owner(scope), bounds[0](scope)));
    return (scope) =>
      counted(
        sliceOf(
          owner(scope),
          bounds.map((bound) => bound(scope)),
        ),
      );
  }

  private primary(): Expression {
    const { tokens } = this;
    if (tokens.peek().kind === 'number') {
      const { text } = tokens.next();
      const value = /^\d+$/.test(text) ? BigInt(text) : Number(text);
      return () => value;
    }
    if (tokens.peek().kind === 'string') {
      let text = '';
      while (tokens.peek().kind === 'string') text += tokens.next().text;
      return () => counted(text);
    }
    if (tokens.take('(', ')')) return () => tuple([]);
    if (tokens.take('(')) {
      const inner = this.sequence();
      tokens.expect(')');
      return inner;
    }
    if (tokens.take('[')) {
      const items = tokens.list(']', () => this.expression());
      return (scope) => counted(items.map((item) => item(scope)));
    }
    if (tokens.take('{')) {
      const pairs = tokens.list('}', () => {
        const key = this.expression();
        tokens.expect(':');
        return [key, this.expression()];
      });
      return (scope) => new Map(counted(pairs).map(([key, value]) => [keyIn(key(scope)), value(scope)]));
    }
    const name = tokens.name();
    return CONSTANTS.has(name) ? () => CONSTANTS.get(name) : (scope) => counted(scope.get(name));
  }
}
