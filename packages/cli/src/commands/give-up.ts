import { BrokerClient, giveUpAtActor, giveUpAtConnection } from "@halfsync/client";
import { HalfsyncError } from "@halfsync/errors";
import { counted } from "@halfsync/status";
import { type Command, Option } from "commander";
import { type ActorOptions, timeoutOption, withActor } from "./actor-target.ts";
import { jsonLine } from "./output.ts";
import { NEEDS } from "./target.ts";

const HELP = `
${NEEDS}
Each event that is failing there is tried once more, at once. If that fails too, it is given up as if
retry had returned false: onError decides, or it is parked. It exits with 1 if nothing is failing there.

Examples:
  halfsync give-up --actor truck-7
  halfsync give-up --connection 0k3v9x2m1c7qa-17`;

type Options = ActorOptions & { actor?: string; connection?: string };

export function addGiveUpCommand(program: Command): void {
  program
    .command("give-up")
    .description("end the retries of the events that are failing at an actor or a connection")
    .option("-a, --actor <name>", "an actor, with the connections attached to it")
    .addOption(new Option("-c, --connection <id>", "a connection, with its tasks").conflicts("actor"))
    .option("-p, --protocol <name>", "the actor's protocol; needed when several have actors")
    .addOption(timeoutOption())
    .option("--json", "print JSON, for programs")
    .addHelpText("after", HELP)
    .action(async (options: Options) => {
      const events = await giveUp(options);
      if (options.json) console.log(jsonLine({ events }));
      if (events === 0) throw new HalfsyncError("HS_NOT_FOUND", "Nothing is failing there. See halfsync status.");
      if (!options.json) console.log(`Giving up ${counted(events, "event")}. See halfsync parked list.`);
    });
}

async function giveUp({ actor, connection, protocol, timeout }: Options): Promise<number> {
  if (actor !== undefined) return withActor(actor, protocol, (client, to) => giveUpAtActor(client, to, timeout));
  if (connection === undefined) throw new HalfsyncError("HS_BAD_SETTING", "Say where, with --actor or --connection.");
  const { withBroker } = await import("./with-broker.ts");
  return withBroker((broker) => giveUpAtConnection(new BrokerClient(broker), broker, connection.trim(), timeout));
}
