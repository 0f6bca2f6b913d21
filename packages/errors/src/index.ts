/** Every error that halfsync raises, with what it means. `docs/reference/errors.md` says what to do about each. */
export const ERRORS = {
  HS_BAD_SETTING: "A setting or a command-line argument is not valid.",
  HS_BAD_APP: "The app's module is missing, does not load, or is not a valid app.",
  HS_BAD_ARGUMENT: "A function was called with an argument that it cannot use.",
  HS_BAD_FRAME: "A frame cannot be decoded.",
  HS_BAD_MESSAGE: "A message cannot be encoded.",
  HS_BAD_STATE: "A state or a post holds something that cannot be stored, or an actor's state is newer than the code.",
  HS_BAD_FORMAT: "Stored bytes are not in a format that this release reads.",
  HS_CANNOT_LISTEN: "A port cannot be opened, or its certificate cannot be read.",
  HS_CALLBACK_ENDED: "A connection was used after its callback had returned or timed out.",
  HS_CALLBACK_FAILED: "A post that was waited for was parked; or, under the test kit, a callback failed unexpectedly.",
  HS_TIMEOUT: "A callback ran past `timeoutMs`.",
  HS_CRASH: "A callback ended the thread or the process that ran it.",
  HS_FULL: "The attempt or the call would overfill a share of Redis, an inbox or a mailbox, or pass a size limit.",
  HS_BEHIND_FAILURE: "A frame was parked unhandled, because an earlier event of its connection failed.",
  HS_PARKED_UNHANDLED: "A post was parked unhandled, by an operator or to end a deadlock.",
  HS_OLD_GATEWAY: "A callback asked for something that the gateway of its connection is too old to do.",
  HS_REDIS_UNAVAILABLE: "Redis did not answer in time, or is full.",
  HS_REDIS_UNSAFE: "Redis refuses the credentials, or is set up in a way that would lose frames.",
  HS_OFFLINE: "No connection took the request.",
  HS_NO_ANSWER: "No answer came in time.",
  HS_CLOSED: "The connection that took the request closed without answering.",
  HS_TOKEN_IN_USE: "Another request with this token is still waiting for its answer.",
  HS_ASK_SELF: "A callback waited for its own connection or an actor, which may have to wait for that callback.",
  HS_UNAUTHORIZED: "A request to the HTTP API lacks the right bearer token.",
  HS_NOT_FOUND: "The thing that was named does not exist.",
  HS_ALREADY_EXISTS: "A file is in the way, and nothing is overwritten.",
  HS_DEPLOY_FAILED: "A step of `halfsync deploy` failed.",
} as const;

/** The `code` of a {@link HalfsyncError}. */
export type ErrorCode = keyof typeof ERRORS;

/** An error that halfsync raised. Test its `code`; its message is for people. */
export class HalfsyncError extends Error {
  override readonly name = "HalfsyncError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** JavaScript can throw anything; the rest of halfsync deals in errors only. */
export function toError(thrown: unknown): Error {
  if (thrown instanceof Error) return thrown;
  const isPrimitive = Object(thrown) !== thrown;
  return new Error(isPrimitive ? String(thrown) : "Something other than an Error was thrown", { cause: thrown });
}

/** The lines of an error's stack that say where it was thrown. Its message, which may quote a payload, is left out. */
export function placesOf({ message, stack = "" }: Error): string[] {
  const lines = stack.split("\n").slice(String(message).split("\n").length);
  return lines.filter((line) => line.startsWith("    at "));
}
