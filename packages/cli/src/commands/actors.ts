import { eraseActor, inspectActor, jsonable, listActors, parkPosts } from "@halfsync/client";
import { HalfsyncError } from "@halfsync/errors";
import { counted } from "@halfsync/status";
import type { Command } from "commander";
import { addActorMessageCommands } from "./actor-messages.ts";
import { actorReport } from "./actor-report.ts";
import { type ActorOptions, actorCommand, actorProtocols, helpFor, timeoutOption, withActor } from "./actor-target.ts";
import { jsonLine, printJsonArray } from "./output.ts";
import { table } from "./table.ts";

const ERASE_HELP = `It closes the actor's connections, cancels its deliveries, and forgets its state, its timers and its
parked events, with whatever onClose and onSettled write meanwhile. It gives up the events that are
failing, and after half of --timeout it goes on without the actor's callbacks. If it needs longer than
--timeout, it says what is removed and what is left, and exits with 1.`;

const PARK_HELP = `The posts that wait now are parked without being handled, and later ones go on. Replay or drop them
with "halfsync parked".`;

export function addActorCommands(program: Command): void {
  const parent = program
    .command("actors")
    .description("list, show, post to, deliver to or erase actors, or park their posts")
    .addHelpText("after", helpFor(["list", "show truck-7", 'deliver truck-7 "LOCK cmd-1" --id cmd-1 --ttl 1h']));

  parent
    .command("list")
    .description("list the stored actors, by name")
    .option("-p, --protocol <name>", "only in this protocol")
    .option("--json", "print JSON, for programs")
    .addHelpText("after", helpFor(["list", "list --protocol tracker --json"]))
    .action(list);

  actorCommand(parent, "show")
    .description("show an actor's connections, state, timers and mailbox")
    .addHelpText("after", helpFor(["show truck-7", "show truck-7 --json | jq .state"]))
    .action(show);

  addActorMessageCommands(parent);

  actorCommand(parent, "park")
    .description("park the posts that wait for an actor")
    .addOption(timeoutOption())
    .addHelpText("after", helpFor(["park lobby"], PARK_HELP))
    .action(park);

  actorCommand(parent, "erase")
    .description("forget all that is kept for an actor, for good")
    .addOption(timeoutOption())
    .addHelpText("after", helpFor(["erase truck-7"], ERASE_HELP))
    .action(erase);
}

async function list({ protocol: named, json }: ActorOptions): Promise<void> {
  const { withBroker } = await import("./with-broker.ts");
  const actors: { protocol: string; name: string }[] = [];
  await withBroker(async (broker) => {
    for (const protocol of await actorProtocols(broker, named))
      for (const name of await listActors(broker.actors, protocol)) actors.push({ protocol, name });
  });
  if (json) return printJsonArray(actors);
  const rows = actors.map(({ protocol, name }) => [protocol, name]);
  console.log(rows.length === 0 ? "No actors." : table(["PROTOCOL", "NAME"], rows));
}

async function show(name: string, { protocol, json }: ActorOptions): Promise<void> {
  const actor = await withActor(name, protocol, (_, to, broker) => inspectActor(broker.actors, to));
  if (!actor) throw new HalfsyncError("HS_NOT_FOUND", "Nothing is kept for this actor. See halfsync actors list.");
  console.log(json ? jsonLine(jsonable(actor)) : actorReport(actor));
}

async function park(name: string, { protocol, json, timeout }: ActorOptions): Promise<void> {
  const parked = await withActor(name, protocol, (brokerClient, to) => parkPosts(brokerClient, to, timeout));
  console.log(json ? jsonLine({ parked }) : `Parked ${counted(parked, "post")}.`);
}

async function erase(name: string, { protocol, json, timeout }: ActorOptions): Promise<void> {
  const dropped = await withActor(name, protocol, (brokerClient, to) =>
    eraseActor(brokerClient, to, { timeoutMs: timeout, series: "control" }),
  );
  const withParked = dropped > 0 ? `, and dropped ${counted(dropped, "parked event")}` : "";
  console.log(json ? jsonLine({ dropped }) : `Erased the actor${withParked}. Nothing is kept for it.`);
}
