import type { Frame } from "@halfsync/app";
import { HalfsyncError, placesOf } from "@halfsync/errors";
import type { Log } from "@halfsync/host";
import { type LoggedOwner, ownerFields } from "../monitoring/owner-fields.ts";

const UNDECODABLE =
  "the frame cannot be decoded; the reason may quote it, so only onError, onFailure and parked show have that";

export function codeOf(error: Error): string | undefined {
  return "code" in error && typeof error.code === "string" ? error.code : undefined;
}

export function timeoutError(timeoutMs: number): HalfsyncError {
  return new HalfsyncError("HS_TIMEOUT", `The callback took longer than timeoutMs (${timeoutMs}).`);
}

/** One item is beyond a size limit, so it will not fit however much of the broker is free. */
export class TooLargeError extends HalfsyncError {
  constructor(what: string, mostBytes: number, remedy: string) {
    super(
      "HS_FULL",
      `With this maxmemory, ${what} may take ${mostBytes} bytes at most. ${remedy}, or raise maxmemory.`,
    );
  }
}

/** A decoder's error tends to quote the payload, so its text is kept for the parked record alone. */
export function forLog(error: Error): { code: string | undefined; error: string; stack: string | undefined } {
  const code = codeOf(error);
  if (code === "HS_BAD_FRAME") return { code, error: UNDECODABLE, stack: placesOf(error).join("\n") };
  return { code, error: String(error.message), stack: error.stack };
}

/** Logs a failed attempt, with the same fields that the callback's own lines have. */
export function logFailure(
  write: Log["error"],
  owner: LoggedOwner,
  { id, attempt }: Frame,
  error: Error,
  message: string,
): void {
  write({ ...ownerFields(owner), frame: id, attempt, ...forLog(error) }, message);
}
