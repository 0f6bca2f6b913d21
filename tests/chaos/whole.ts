import { InvalidArgumentError } from "commander";

/** Reads the value of an option. */
export function whole(text) {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number.");
}
