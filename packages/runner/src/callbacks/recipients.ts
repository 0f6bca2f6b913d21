import { encodeMessage, protocolOf, type Recipients, type Target } from "@halfsync/app";
import { toAddress } from "@halfsync/broker";
import type { Attempt } from "./attempt.ts";
import type { Run } from "./run.ts";

/** What `to(target)` returns, in a connection's callback or in `onCompletion`. */
export function recipients(run: Run, attempt: Attempt, target: Target, sender?: string): Recipients<unknown> {
  const to = toAddress(target, run.protocolName);
  const { codec } = protocolOf(run.job.context.app, to.protocol);
  return {
    send(message, options) {
      attempt.assertOpen();
      run.outbox.stagePost(to, encodeMessage(codec, message), codec.terminator, options?.key, sender);
    },
    close() {
      attempt.assertOpen();
      run.outbox.stage({ op: "kick", to, reason: "server" });
    },
  };
}
