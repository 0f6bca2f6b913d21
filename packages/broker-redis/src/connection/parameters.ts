// The kinds of a script's parameters. One declaration gives the type of the arguments, their way onto the wire, and the
// Lua that reads them back into the table `args`. A payload is a word of its own, so nothing copies it on the way.
import type { Argument } from "./command.ts";

export interface Kind<Value> {
  write(value: Value, words: Argument[]): void;
  /** Lua that reads a value from behind `ARGV[at]` into `target`. It fails, naming the parameter, if that is malformed. */
  read(target: string, name: string): string;
}

export type Fields = Record<string, Kind<never>>;
export type Values<Declared extends Fields> = { [Name in keyof Declared]: Parameters<Declared[Name]["write"]>[0] };

const NEXT = "at = at + 1";

/** Lua gets it as a string. That also suits a number which is only passed on, since Redis formats a Lua number slowly. */
export const text: Kind<Argument> = {
  write: (value, words) => words.push(value),
  read: (target) => `${NEXT} ${target} = ARGV[at]`,
};

const numberUnless = (isWrong: string, what: string): Kind<number> => ({
  write: text.write,
  read: (target, name) => `${NEXT} do
    local value = tonumber(ARGV[at])
    if not value or ${isWrong} then error('${name} is not ${what}') end
    ${target} = value
  end`,
});

export const number = numberUnless("value ~= value", "a number");
export const integer = numberUnless("value % 1 ~= 0", "an integer");

export const flag: Kind<boolean> = {
  write: (value, words) => words.push(value ? "1" : "0"),
  read: (target) => `${NEXT} ${target} = ARGV[at] == '1'`,
};

export function list<Item>(item: Kind<Item>): Kind<readonly Item[]> {
  return {
    write(items, words) {
      words.push(items.length);
      for (const each of items) item.write(each, words);
    },
    read: (target, name) => `${NEXT} ${target} = {} do
      local list = ${target}
      for index = 1, ARGV[at] do ${item.read("list[index]", name)} end
    end`,
  };
}

/** Lua gets one flat list, as it does from `HGETALL`, and so needs no table for each pair. */
export const pairs: Kind<readonly (readonly [Argument, Argument])[]> = {
  write(items, words) {
    words.push(2 * items.length);
    for (const item of items) words.push(item[0], item[1]);
  },
  read: list(text).read,
};

export function record<Declared extends Fields>(fields: Declared): Kind<Values<Declared>> {
  const entries = Object.entries(fields).map(([name, kind]) => ({ name, kind: kind as Kind<unknown> }));
  return {
    write(values, words) {
      for (const { name, kind } of entries) kind.write(values[name], words);
    },
    // The table is made at its full size, since Lua would otherwise hash it anew as it grows.
    read: (target) => `${target} = { ${entries.map(({ name }) => `${name} = false`).join(", ")} } do
      local record = ${target}
      ${entries.map(({ name, kind }) => kind.read(`record.${name}`, name)).join("\n")}
    end`,
  };
}

type Optional<Declared extends Fields> = { [Name in keyof Declared]?: Values<Declared>[Name] | undefined };

/**
 * All the parameters of a script. An optional one travels behind its name, and costs nothing when it is undefined or an
 * empty list. It is then nil in Lua.
 */
export function takes<Required extends Fields, Others extends Fields = Record<never, never>>(
  required: Required,
  optional?: Others,
): Kind<Values<Required> & Optional<Others>> {
  const always = record(required);
  const others = Object.entries(optional ?? {}).map(([name, kind]) => ({ name, kind: kind as Kind<unknown> }));
  return {
    write(values, words) {
      always.write(values, words);
      for (const { name, kind } of others) {
        const value: unknown = values[name];
        if (value === undefined || (Array.isArray(value) && value.length === 0)) continue;
        words.push(name);
        kind.write(value, words);
      }
    },
    read(target, script) {
      const readOthers = others.map(
        ({ name, kind }) => `if ARGV[at + 1] == '${name}' then ${NEXT} ${kind.read(`${target}.${name}`, name)} end`,
      );
      return `do
        local ARGV, at = ARGV, 0
        ${always.read(target, script)}
        if at < #ARGV then ${readOthers.join("\n")} end
        if at ~= #ARGV then error('the arguments are not those of ${script}') end
      end`;
    },
  };
}
