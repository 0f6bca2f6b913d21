/** One name, or several. */
export type Names = string | readonly string[];

/** Connections, named by id, user, group or actor, on any gateway. Each is reached once, however often it is named. */
export type Target = ({ connection: Names } | { user: Names } | { group: Names } | { actor: Names }) & {
  /** Ids of connections to leave out. The sender is included unless it is named here. */
  except?: Names;
  /** The protocol that the connections belong to, if it is not the sender's. */
  protocol?: string;
};

/** The options of a `send`. */
export interface SendOptions {
  /** With a key, exactly one completion follows, and `onCompletion` gets the key back. */
  key?: string;
  /** Names the message: in its group's `history`, for `join` to resume after, and as its id in Server-Sent Events. */
  id?: string;
}

/** The connections that a target names. Its calls return nothing in a callback, and a promise in a task. */
export interface Recipients<Out, Sent = void> {
  /** Sends them a message, encoded by their protocol's codec. */
  send(message: Out, options?: SendOptions): Sent;
  /** Closes them, after what was sent before. What they have already sent is still handled. */
  close(): Sent;
  /** Cancels their task of that name, if it runs. */
  cancelTask(name: string): Sent;
}

/** The options of a `deliver`. */
export interface DeliverOptions {
  /** What `ack` and `cancel` name. It is not sent, so put it in the message too. One that is already waiting is ignored. */
  id: string;
  /** How long the message may wait before it expires, or `Infinity`. */
  ttlMs: number;
}

/** One actor, online or not, and the connections attached to it. */
export interface ActorRecipients<Out, Message = unknown, Sent = void> extends Recipients<Out, Sent> {
  /** Has the actor's `onMessage` run with this plain data. */
  post(message: Message): Sent;
  /** Keeps a message in its mailbox until that is settled. */
  deliver(message: Out, options: DeliverOptions): Sent;
  /** Settles a delivery as `"cancelled"`. */
  cancel(id: string): Sent;
}

/** Picks connections or an actor to send to. */
export interface Addressing<Out, Message = unknown, Sent = void> {
  /** An actor of another protocol, which has its own message types. */
  to(target: Target & { actor: string; protocol: string }): ActorRecipients<unknown, unknown, Sent>;
  /** An actor of this protocol. */
  to(target: Target & { actor: string }): ActorRecipients<Out, Message, Sent>;
  /** Connections of another protocol, which has its own message type. */
  to(target: Target & { protocol: string }): Recipients<unknown, Sent>;
  /** Connections of this protocol. */
  to(target: Target): Recipients<Out, Sent>;
}
