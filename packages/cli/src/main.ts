#!/usr/bin/env node
import { HalfsyncError } from "@halfsync/errors";
import { Command } from "commander";
import manifest from "../../../package.json" with { type: "json" };
import { addActorCommands } from "./commands/actors.ts";
import { addConnectionsCommand } from "./commands/connections.ts";
import { addDeployCommand } from "./commands/deploy.ts";
import { addDrainCommand } from "./commands/drain.ts";
import { addGiveUpCommand } from "./commands/give-up.ts";
import { addInitCommand } from "./commands/init.ts";
import { addKickCommand } from "./commands/kick.ts";
import { addParkedCommands } from "./commands/parked.ts";
import { addRoleCommands } from "./commands/roles.ts";
import { addSendCommand } from "./commands/send.ts";
import { addStatusCommand } from "./commands/status.ts";
import { addTraceCommand } from "./commands/trace.ts";
import { loadEnvFile } from "./env-file.ts";

const program = new Command("halfsync")
  .description(`${manifest.description}.`)
  .version(manifest.version)
  .showHelpAfterError("Add --help to see what it takes.")
  .addHelpText("after", "\nExamples:\n  halfsync start demo\n  halfsync start app.ts\n  halfsync worker --help");

addInitCommand(program);
addRoleCommands(program);
addDeployCommand(program);
addStatusCommand(program);
addConnectionsCommand(program);
addSendCommand(program);
addKickCommand(program);
addGiveUpCommand(program);
addDrainCommand(program);
addTraceCommand(program);
addActorCommands(program);
addParkedCommands(program);

try {
  loadEnvFile();
  await program.parseAsync();
} catch (error) {
  console.error(
    error instanceof HalfsyncError ? `halfsync: ${error.message.replace(/\s+/g, " ")} (${error.code})` : error,
  );
  process.exitCode = 1;
}
// An app may hold handles of its own. Waiting for the last write first keeps a long output whole in a pipe.
process.stdout.write("", () => process.exit());
