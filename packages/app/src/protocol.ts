import type { Codec } from "@halfsync/codecs";
import type { ActorDefinition } from "./actor.ts";
import type { CloseReason, Conn } from "./conn.ts";
import type { Dial, Listen, UpgradeRequest, UpgradeVerdict } from "./endpoints.ts";
import type { Frame } from "./frame.ts";
import type { TaskFunction, TaskOutcome } from "./task.ts";

// biome-ignore lint/suspicious/noConfusingVoidType: a callback with no `return` must fit
type Maybe<T> = T | void | Promise<T | void>;

/** What an attempt failed with. halfsync's own errors have a `code`, as have Node's. */
type CodedError = Error & { code?: unknown };

/** One way to read a connection: a codec, and what to do with its messages. */
export interface Mode<In = unknown, C = Conn> {
  /** Splits the bytes into frames, and decodes them. */
  codec: Codec<In, never>;
  /** Handles a frame. It may await or block; the connection's next callback waits for it. */
  onFrame?(conn: C, message: In, frame: Frame): unknown;
  /** In place of `onFrame`: all that is waiting, for one bulk write. It commits as a unit, and is halved if it throws. */
  onFrames?(conn: C, messages: In[], frames: Frame[]): unknown;
}

/** The callbacks of a protocol, other than those for frames. */
interface Lifecycle<C extends { actor: unknown }, Message, Result> {
  /** Decides on a WebSocket or an SSE stream before it is accepted. It is not retried: if it throws, the client gets a 500. */
  onUpgrade?(conn: C, request: UpgradeRequest, frame: Frame): Maybe<UpgradeVerdict>;
  /** Runs before any frame. */
  onOpen?(conn: C, frame: Frame): unknown;
  /** Runs after the callback that called `conn.attach`, once any older connection has handed the actor over. */
  onAttach?(conn: C & { readonly actor: NonNullable<C["actor"]> }, frame: Frame): unknown;
  /** Runs after `idleTimeoutMs` of silence, and again after each further one. Without it the connection is closed. */
  onIdle?(conn: C, frame: Frame): unknown;
  /** Runs when a timer set by `conn.setTimer` is due. */
  onTimer?(conn: C, name: string, frame: Frame): unknown;
  /** Runs when `join` cannot resume, since the id is no longer kept. What it sends precedes the live messages. Without it the connection is closed. */
  onGap?(conn: C, group: string, frame: Frame): unknown;
  /** Runs once for each `startTask`, after that task's last message, and before `onClose`. `result` is what a task that is done returned. */
  onTaskEnd?(conn: C, name: string, outcome: TaskOutcome, frame: Frame, result: Result | undefined): unknown;
  /** Runs last, with the last committed state, even if the gateway died. */
  onClose?(conn: C, reason: CloseReason, frame: Frame): unknown;
  /**
   * Runs when a frame has been given up on, and may send a refusal. `"continue"` parks the frame and goes on; `"drop"`
   * forgets it and goes on. Otherwise it is parked with those behind it, and the connection is closed.
   * `message` is `undefined` if the frame could not be decoded.
   */
  onError?(conn: C, error: CodedError, frame: Frame, message: Message | undefined): Maybe<"continue" | "drop">;
}

/** How often, and for how long, a callback is tried. */
export interface Attempts {
  /** How long each attempt may take: 30,000 unless told otherwise. */
  timeoutMs?: number;
  /** Milliseconds until the next attempt, or `false` to give up. The default backs off to 5 s, and lasts 15 minutes. */
  retry?(error: CodedError, frame: Frame): number | false;
}

/** How much one connection may send in each period. Give `frames`, `bytes` or both. */
export interface RateLimit {
  /** How many frames. */
  frames?: number;
  /** How many bytes. */
  bytes?: number;
  /** The length of the period, in milliseconds. */
  perMs: number;
}

/** What each group keeps of the messages that were sent to it with an id. */
export interface History {
  /** How many: 1,000 unless told otherwise, and 100,000 at most. */
  size?: number;
  /** For how long: a day unless told otherwise, or `Infinity`. */
  ttlMs?: number;
}

/** The input of each task. TypeScript infers them only if it meets `tasks` before the callbacks, and otherwise any will do. */
type InputsOf<Tasks> = [keyof Tasks] extends [never] ? Record<string, unknown> : Tasks;

/** What any of the tasks returns, on the same condition. */
type ResultOf<Functions> = [keyof Functions] extends [never]
  ? unknown
  : {
      [Name in keyof Functions]: Functions[Name] extends (...args: never) => infer Result
        ? Exclude<Awaited<Result>, void>
        : never;
    }[keyof Functions];

type ConnOf<Out, State, ModeName extends string, ActorState, Message, Tasks> = Conn<
  NoInfer<Out>,
  NoInfer<State>,
  NoInfer<ModeName>,
  NoInfer<ActorState>,
  NoInfer<Message>,
  NoInfer<InputsOf<Tasks>>
>;

/** What {@link defineProtocol} takes and returns. */
export interface Protocol<
  In = unknown,
  Out = unknown,
  State = unknown,
  Modes = Record<string, unknown>,
  ActorState = unknown,
  Message = unknown,
  Tasks = Record<string, unknown>,
  Functions = unknown,
> extends Mode<In, ConnOf<Out, State, keyof Modes & string, ActorState, Message, Tasks>>,
    Lifecycle<
      ConnOf<Out, State, keyof Modes & string, ActorState, Message, Tasks>,
      NoInfer<In | Modes[keyof Modes]>,
      NoInfer<ResultOf<Functions>>
    >,
    Attempts {
  /** The ports to serve it on. */
  listen?: readonly Listen[];
  /** Servers to connect to, each once however many gateways run, and again whenever the connection ends. */
  dial?: readonly Dial[];
  /** Gives the frames' messages their type, and `send` its argument's. */
  codec: Codec<In, Out>;
  /** Other ways to read, entered by `conn.switchMode(name)`. */
  modes?: { [Name in keyof Modes]: Mode<Modes[Name], ConnOf<Out, State, string, ActorState, Message, Tasks>> };
  /** Makes a new connection's state. It keeps what `structuredClone` keeps; anything else is an error. */
  state?(): State;
  /** Gives the protocol actors: names with state, timers and a mailbox, to which connections attach. */
  actor?: ActorDefinition<NoInfer<Out>, ActorState, Message>;
  /** Long work for one connection, which `conn.startTask` starts. `retry` applies to it, and `timeoutMs` only while it blocks. */
  tasks?: { [Name in keyof Tasks]: TaskFunction<NoInfer<Out>, Tasks[Name]> } & Functions;
  /** How long each attempt at a task may take. By default there is no limit. */
  taskTimeoutMs?: number;
  /** Has groups keep messages, so that `join` can resume. */
  history?: History;
  /** A longer frame closes the connection: 1 MiB unless told otherwise, and 64 MiB at most. */
  maxFrameBytes?: number;
  /**
   * How long the peer may stay silent: 600,000 unless told otherwise, or `Infinity`.
   * Without it or `onIdle`, a WebSocket that answers pings is not silent.
   */
  idleTimeoutMs?: number;
  /** How many connections of this protocol each gateway holds, within `HALFSYNC_MAX_CONNECTIONS`. */
  maxConnections?: number;
  /** For each connection. Past it, the socket is not read, so the peer is slowed down and nothing is dropped. */
  rateLimit?: RateLimit;
  /** What a client is told when there is no room for it. */
  refusal?: NoInfer<Out>;
}

/**
 * Describes a protocol: where it is served, how it is framed, and what its callbacks do.
 *
 * @example
 * const echo = defineProtocol({
 *   listen: [{ port: 3333 }],
 *   codec: lines(),
 *   onFrame: (conn, line) => conn.send(line),
 * });
 */
export function defineProtocol<
  In,
  Out,
  State = undefined,
  Modes = Record<never, never>,
  ActorState = undefined,
  Message = unknown,
  Tasks = Record<never, never>,
  Functions = unknown,
>(
  protocol: Protocol<In, Out, State, Modes, ActorState, Message, Tasks, Functions>,
): Protocol<In, Out, State, Modes, ActorState, Message, Tasks, Functions> {
  return protocol;
}

/** The name of the mode that a connection begins in: the protocol's own `codec` and `onFrame`. */
export const DEFAULT_MODE = "default";

/** What a protocol gets for the limits that it leaves out. */
export const DEFAULTS = {
  maxFrameBytes: 2 ** 20,
  idleTimeoutMs: 600_000,
  timeoutMs: 30_000,
  window: 1,
  ackTimeoutMs: 30_000,
  historySize: 1000,
  historyTtlMs: 86_400_000,
} as const;

/** The protocol's mode of that name, if it has one. */
export function modeOf(protocol: Protocol, name: string): Mode | undefined {
  if (name === DEFAULT_MODE) return protocol;
  return protocol.modes && Object.hasOwn(protocol.modes, name) ? protocol.modes[name] : undefined;
}
