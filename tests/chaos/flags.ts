import { InvalidArgumentError } from "commander";

/** Reads the value of an option. */
export function whole(text) {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number.");
}

/** The arguments that give these options again. */
export const flagsOf = (options) =>
  Object.entries(options).flatMap(([name, value]) => {
    if (value === "" || value === false) return [];
    return value === true ? `--${name}` : [`--${name}`, `${value}`];
  });

/** An argument as it is typed. */
export const quoted = (flag) => (/^[\w-]+$/.test(flag) ? flag : JSON.stringify(flag));
