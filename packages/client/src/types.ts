import type { App, DeliverOptions, MessageOf, PostOf, Protocols, SendOptions, Target } from "@halfsync/app";
import type { ConnectionInfo } from "@halfsync/wire";

/** Where the deployment is. */
export interface ConnectOptions {
  /** `REDIS_URL` unless told otherwise. */
  redisUrl?: string | undefined;
  /** `HALFSYNC_PREFIX` unless told otherwise. */
  prefix?: string | undefined;
}

/** What became of a message. With nobody online and no connection named by id, both lists are empty. */
export interface Outcome {
  /** The connections whose sockets took all of it. */
  written: string[];
  /** The connections for which that is not confirmed. */
  failed: string[];
}

/** The options of a `send` that waits for its outcome. */
export interface WaitOptions extends SendOptions {
  /** Resolve only when every gateway has said what became of the message. */
  wait: true;
  /** How long to wait: 30,000 unless told otherwise. */
  timeoutMs?: number | undefined;
}

/** The options of an `ask`. */
export interface AskOptions {
  /** What a callback will pass to `conn.answer`. It is not sent: put what the peer needs into the message. */
  token: string;
  /** How long to wait for the answer: 30,000 unless told otherwise. */
  timeoutMs?: number | undefined;
}

/** Sends something. Calls take effect in the order that they were made, whether or not each is awaited. */
export interface Sending<Message> {
  /** Resolves with the outcome, merged across gateways. */
  (message: Message, options: WaitOptions): Promise<Outcome>;
  /** Resolves once Redis has it. */
  (message: Message, options?: SendOptions & { wait?: false }): Promise<void>;
}

/** The connections that a target names, seen from outside. */
export interface RemoteRecipients<Out> {
  /** Sends them a message, encoded by their protocol's codec. */
  send: Sending<Out>;
  /** Writes bytes as they are, past the codec. */
  write: Sending<Uint8Array>;
  /** Closes them, after what was sent before. Resolves once Redis has the request. */
  close(): Promise<void>;
  /** Sends a message, and resolves with the value that a callback of one of them gives to `conn.answer(token, value)`. */
  ask<Answer = unknown>(message: Out, options: AskOptions): Promise<Answer>;
}

/** One actor, online or not, and the connections attached to it, seen from outside. */
export interface RemoteActor<Out, Message = unknown> extends RemoteRecipients<Out> {
  /** Has its `onMessage` run, and resolves with what that returned. */
  post<Result = unknown>(message: Message, options: { wait: true; timeoutMs?: number | undefined }): Promise<Result>;
  /** Has its `onMessage` run. Resolves once Redis has the message, and rejects with `HS_FULL` if its inbox is full. */
  post(message: Message, options?: { wait?: false }): Promise<void>;
  /** Keeps a message in its mailbox until that is settled. Resolves once Redis has it, and rejects with `HS_FULL` if that is full. */
  deliver(message: Out, options: DeliverOptions): Promise<void>;
  /** Settles a delivery as `"cancelled"`, if it still waits. Resolves once Redis has the request. */
  cancel(id: string): Promise<void>;
  /** Does what `actor.delete()` does, and resolves once that is committed. */
  delete(): Promise<void>;
  /** Closes its connections and deletes it, with what `onClose` and `onSettled` then write, and its parked events. */
  erase(options?: { timeoutMs?: number | undefined }): Promise<void>;
  /** The actor as of its last commit, or undefined if nothing is kept for it. */
  inspect(): Promise<ActorInfo | undefined>;
}

/** What is kept for an actor. Times are in milliseconds since 1970, on Redis's clock. */
export interface ActorInfo {
  /** The name of its protocol. */
  protocol: string;
  /** Its own name. */
  name: string;
  /** As it is stored, with no defaults added and no migration. Undefined until a callback has read it. */
  state: unknown;
  /** The `stateVersion` that wrote the state. */
  stateVersion: number;
  /** The ids of the attached connections. */
  connections: string[];
  /** The ids of those whose `onAttach` has yet to run. */
  waiting: string[];
  /** Earliest first. */
  timers: { name: string; dueAt: number }[];
  /** How many messages its mailbox holds. */
  deliveries: number;
  /** The first 100 of them, or those within 1 MiB, each as its codec encoded it. */
  mailbox: { id: string; encoded: string | Uint8Array; expiresAt: number; timesSent: number }[];
  /** The size of the posts, deliveries and cancels that wait in its inbox for a worker. */
  inboxBytes: number;
  /** The sources, connections and timers whose next event has failed, and waits for a retry. */
  retrying: { source: string; callback: string; error: string; attempts: number; nextAt: number }[];
}

/** Reaches an app's connections from any process. It keeps the process alive only until a second after its last call. */
export interface Client<P extends Protocols = App["protocols"]> {
  /** One actor. It needs a `protocol` when several have actors. */
  to<Name extends keyof P & string = keyof P & string>(
    target: Target & { actor: string; protocol?: Name },
  ): RemoteActor<MessageOf<Pick<P, Name>>, PostOf<P[Name]>>;
  /** With no `protocol`, the target is looked for in every protocol whose codec can encode the message. */
  to<Name extends keyof P & string = keyof P & string>(
    target: Target & { protocol?: Name },
  ): RemoteRecipients<MessageOf<Pick<P, Name>>>;
  /** Who is online, oldest first: those of a target, all of a protocol, or with no argument all there are. */
  connections(
    target?: (Target & { protocol?: keyof P & string }) | { protocol?: keyof P & string },
  ): Promise<ConnectionInfo[]>;
  /** The names of the stored actors, sorted. It needs a `protocol` when several have actors. */
  actors(options?: { protocol?: keyof P & string }): Promise<string[]>;
  /** Lets the calls under way finish, and disconnects. */
  close(): Promise<void>;
}
