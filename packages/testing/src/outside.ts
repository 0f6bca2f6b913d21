import { currentConnection } from "@halfsync/app";
import type { WithClient } from "@halfsync/client";
import { HalfsyncError } from "@halfsync/errors";
import type { TestDeployment } from "./deployment.ts";

/** Runs the calls of `connect(app)`. Each comes after all that the test has sent so far, and waits for what it causes. */
export function fromOutside(deployment: TestDeployment): WithClient {
  const brokerClient = deployment.client;
  let settling: Promise<void> | undefined;

  /** Calls that are made together share one wait, and so keep their order. */
  function settle(): Promise<void> {
    deployment.noteActivity();
    settling ??= deployment.settle().finally(() => {
      settling = undefined;
    });
    return settling;
  }

  return async (call) => {
    if (deployment.isStopped) throw new HalfsyncError("HS_BAD_ARGUMENT", "This server has stopped.");
    // A callback that waited for the callbacks to settle would wait for itself.
    if (currentConnection.getStore()?.isFinished === false) return call(brokerClient);
    await settle();
    const result = call(brokerClient);
    let hasEnded = false;
    void Promise.allSettled([result]).then(() => {
      hasEnded = true;
    });
    await settle();
    if (!hasEnded) {
      await deployment.until(
        () => hasEnded,
        () => "A call from outside got no answer. Its timeoutMs passes only with advance(ms).",
      );
    }
    return result;
  };
}
