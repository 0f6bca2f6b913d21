import type { Attempts, Frame } from "@halfsync/app";
import type { Culprit } from "@halfsync/broker";
import { type ErrorCode, HalfsyncError, placesOf } from "@halfsync/errors";

const FIRST_DELAY_MS = 100;
const LONGEST_DELAY_MS = 5000;
const PATIENCE_MS = 15 * 60_000;

/** Mistakes in the app's own code, which waiting cannot mend. */
const MISTAKES: unknown[] = ["HS_BAD_ARGUMENT", "HS_BAD_MESSAGE", "HS_BAD_STATE", "HS_ASK_SELF"] satisfies ErrorCode[];

export function codeOf(error: Error): string | undefined {
  return "code" in error && typeof error.code === "string" ? error.code : undefined;
}

/** Milliseconds until the next attempt, or `false` to give up. */
export function retryDelay(policy: Attempts, error: Error, frame: Frame, failingMs: number): number | false {
  if (codeOf(error) === "HS_BAD_FRAME") return false;
  if (policy.retry) {
    const delay: unknown = policy.retry(error, frame);
    if (delay === false || (typeof delay === "number" && delay >= 0)) return delay;
    throw new HalfsyncError("HS_BAD_ARGUMENT", `retry must return milliseconds or false, not ${String(delay)}.`);
  }
  if (failingMs >= PATIENCE_MS || MISTAKES.includes(codeOf(error))) return false;
  return Math.min(FIRST_DELAY_MS * 2 ** (frame.attempt - 1), LONGEST_DELAY_MS);
}

export function timeoutError(timeoutMs: number): HalfsyncError {
  return new HalfsyncError("HS_TIMEOUT", `The callback took longer than timeoutMs (${timeoutMs}).`);
}

export function deathError(cause: Culprit["cause"], timeoutMs: number): HalfsyncError {
  if (cause === "timeout") return timeoutError(timeoutMs);
  return new HalfsyncError("HS_CRASH", "The callback never ended: its thread or its process died while it ran.");
}

/** A decoder's error tends to quote the payload, so its text is kept for the parked record alone. */
export function forLog(error: Error): object {
  const code = codeOf(error);
  if (code === "HS_BAD_FRAME") return { code, error: "the frame cannot be decoded", stack: placesOf(error).join("\n") };
  return { code, error: String(error.message), stack: error.stack };
}
