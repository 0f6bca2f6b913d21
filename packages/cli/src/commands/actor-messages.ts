import { inspectActor, jsonable, postEvent } from "@halfsync/client";
import { HalfsyncError } from "@halfsync/errors";
import { checkDelivery, checkName } from "@halfsync/wire";
import type { Command } from "commander";
import { type ActorOptions, actorCommand, helpFor, timeoutOption, withActor } from "./actor-target.ts";
import { parseDuration } from "./duration.ts";
import { FORMS, formOption } from "./message-forms.ts";
import { jsonLine, valueLines } from "./output.ts";

type MessageOptions = ActorOptions & { as: keyof typeof FORMS };

const LONGEST_TTL_DAYS = 36_500;

const ALREADY_WAITING =
  "A message with this id is already waiting, so nothing has changed. To replace it, cancel it first.";

const DELIVER_HELP = `A worker encodes the message with the protocol's codec, so the command waits until the message is in
the mailbox. It does not wait for a device. An id that is already waiting is ignored.`;

/** The commands that send an event to an actor. */
export function addActorMessageCommands(parent: Command): void {
  actorCommand(parent, "post")
    .description("have an actor's onMessage run")
    .argument("<message>", "the message, in the form that --as names")
    .addOption(formOption())
    .option("--wait", "wait until it has run, and print what it returned")
    .addOption(timeoutOption().implies({ wait: true }))
    .addHelpText("after", helpFor(["post lobby reset", `post truck-7 --as json '{"km":0}' --wait`]))
    .action(post);

  actorCommand(parent, "deliver")
    .description("keep a message in an actor's mailbox until it is settled")
    .argument("<message>", "the message, in the form that --as names")
    .requiredOption("--id <id>", "the id by which the app acknowledges it")
    .requiredOption("--ttl <time>", "for how long it is offered, such as 90s or 7d; or forever")
    .addOption(formOption())
    .addOption(timeoutOption())
    .addHelpText("after", helpFor(['deliver truck-7 "LOCK cmd-1" --id cmd-1 --ttl 1h'], DELIVER_HELP))
    .action(deliver);

  actorCommand(parent, "cancel")
    .description("settle a delivery as cancelled, if it still waits")
    .argument("<id>", "the delivery's id, which show lists")
    .addHelpText("after", helpFor(["cancel truck-7 cmd-1"]))
    .action(cancel);
}

async function post(name: string, text: string, options: MessageOptions & { wait?: true }): Promise<void> {
  const { protocol, wait, timeout: timeoutMs, json } = options;
  const message = FORMS[options.as](text);
  const result = await withActor(name, protocol, (brokerClient, to) =>
    postEvent(brokerClient, to, "post", message, { wait, timeoutMs }),
  );
  if (json) console.log(jsonLine(wait ? { result: jsonable(result) } : {}));
  else if (!wait) console.log("Posted.");
  else console.log(result === undefined ? "Handled." : ["Handled, with the result:", ...valueLines(result)].join("\n"));
}

async function deliver(name: string, text: string, options: MessageOptions & { id: string; ttl: string }) {
  const { id, ttl, protocol, timeout: timeoutMs, json } = options;
  const ttlMs = /^(forever|infinity)$/i.test(ttl) ? Infinity : parseDuration("--ttl", ttl, LONGEST_TTL_DAYS);
  const body = { ...checkDelivery({ id, ttlMs }), message: FORMS[options.as](text) };
  const outcome = await withActor(name, protocol, async (brokerClient, to, broker) => {
    const { mailbox = [], deliveries = 0 } = (await inspectActor(broker.actors, to)) ?? {};
    if (mailbox.some((waiting) => waiting.id === id)) return ALREADY_WAITING;
    await postEvent(brokerClient, to, "deliver", body, { wait: true, timeoutMs }).catch(explainRefusal);
    // Only the head of a long mailbox has been read.
    return `The message is in the mailbox${deliveries > mailbox.length ? ", unless its id was already waiting" : ""}.`;
  });
  console.log(json ? "{}" : outcome);
}

function explainRefusal(error: unknown): never {
  if (!(error instanceof HalfsyncError && error.code === "HS_CALLBACK_FAILED")) throw error;
  throw new HalfsyncError("HS_BAD_MESSAGE", `${error.message}\nSee --as, and drop it with "halfsync parked drop ID".`);
}

async function cancel(name: string, given: string, { protocol, json }: ActorOptions): Promise<void> {
  const id = checkName("delivery's id", given);
  await withActor(name, protocol, (brokerClient, to) =>
    postEvent(brokerClient, to, "cancel", id, { series: "control" }),
  );
  console.log(json ? "{}" : "Cancelling the delivery, if it still waits.");
}
