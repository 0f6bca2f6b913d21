import type { Broker } from "@halfsync/broker";
import type { Service } from "@halfsync/host";
import type { Runner } from "@halfsync/runner";

/** The sync layer: whenever there is room, take a batch and run it. */
export function startWorker(broker: Broker, runner: Runner): Service {
  const poller = broker.poller();

  async function work(): Promise<void> {
    while (await runner.room("input")) {
      const poll = runner.nextPoll();
      runner.acceptPolled(await poller.take(poll.input, poll));
    }
  }

  return { ready: () => broker.isConnected, done: work() };
}
