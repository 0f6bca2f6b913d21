import {
  type ActorRecipients,
  type App,
  actorOf,
  assertHasTask,
  assertTakesPosts,
  encodeMessage,
  protocolOf,
  type Target,
} from "@halfsync/app";
import { snapshot } from "@halfsync/app/snapshot";
import { activeSpan } from "@halfsync/host/opentelemetry";
import {
  type ActorEventBodies,
  type ActorEventKind,
  actorEvent,
  checkDelivery,
  checkName,
  encodeActorEvent,
  encodeTrace,
  historyRuleOf,
  oneActorOf,
  toAddress,
} from "@halfsync/wire";
import type { Attempt } from "../attempts/attempt.ts";
import type { EffectBuffer } from "../attempts/effect-buffer.ts";

/** Whatever a callback can send from. */
export interface Sender {
  readonly app: App;
  readonly protocolName: string;
  readonly effects: EffectBuffer;
  /** How far from their origin its posts are, if it handles a post itself. */
  readonly hops?: number;
}

/** What `to(target)` returns in any callback. Posts of one `source` keep their order; `connection` sends keyed messages. */
export function recipients(
  from: Sender,
  attempt: Attempt,
  target: Target,
  source: string,
  connection?: string,
): ActorRecipients<unknown> {
  const to = toAddress(target, from.protocolName);
  const { protocol } = to;
  const { codec } = protocolOf(from.app, protocol);

  function stagePost<Kind extends ActorEventKind>(kind: Kind, body: ActorEventBodies[Kind]): void {
    attempt.assertOpen();
    const actor = oneActorOf(to, kind);
    if (kind === "post") assertTakesPosts(from.app, protocol);
    else actorOf(from.app, protocol);
    const { hops = 0, effects } = from;
    const event = encodeActorEvent(
      actorEvent(kind, effects.nextId(), body, { trace: encodeTrace(activeSpan()), hops }),
    );
    effects.stagePost({ protocol, actor, source, kind, hops, event });
  }

  return {
    send(message, options) {
      attempt.assertOpen();
      const history = options?.id === undefined ? undefined : historyRuleOf(from.app, to);
      from.effects.stageSend(to, encodeMessage(codec, message), codec.terminator, options, connection, history);
    },
    close() {
      attempt.assertOpen();
      from.effects.stage({ op: "kick", to, reason: "server" });
    },
    cancelTask(name) {
      attempt.assertOpen();
      assertHasTask(from.app, protocol, name);
      from.effects.stage({ op: "cancelTasks", to, name });
    },
    post: (message) => stagePost("post", snapshot(message, "message")),
    deliver: (message, options) =>
      stagePost("deliver", { ...checkDelivery(options), encoded: encodeMessage(codec, message) }),
    cancel: (id) => stagePost("cancel", checkName("delivery's id", id)),
  };
}
