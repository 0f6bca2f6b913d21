import { type Command, InvalidArgumentError, Option } from "commander";
import type { Role } from "../roles.ts";

const ON_REDIS = "REDIS_URL=redis://127.0.0.1:6379 halfsync";

const ROLES: Record<Role, { does: string; examples: string[] }> = {
  start: {
    does: "run every role in one process: on REDIS_URL if it is set, else on in-memory queues",
    examples: ["halfsync start demo", "halfsync start --watch app.ts", `${ON_REDIS} start app.ts`],
  },
  gateway: {
    does: "hold connections, and queue their frames",
    examples: [`${ON_REDIS} gateway app.ts`, `${ON_REDIS} gateway app.ts --protocol chat`],
  },
  worker: { does: "run the app's callbacks", examples: [`HALFSYNC_HTTP_PORT=0 ${ON_REDIS} worker app.ts`] },
  completer: {
    does: "run onCompletion, one at a time; further completers stand by",
    examples: [`HALFSYNC_HTTP_PORT=0 ${ON_REDIS} completer app.ts`],
  },
  lf: {
    does: "join the Leader/Follower group, which replaces workers and the completer",
    examples: [`HALFSYNC_HTTP_PORT=0 ${ON_REDIS} lf app.ts`],
  },
};

interface Flags {
  watch?: true;
  inMemory?: true;
  check?: true;
  inspect?: number;
  protocol?: string[];
}

const collect = (name: string, earlier: string[] = []) => [...earlier, name];

export function addRoleCommands(program: Command): void {
  for (const [role, { does, examples }] of Object.entries(ROLES)) {
    const command = program
      .command(role)
      .description(does)
      .argument("<app>", 'the path of the app\'s module, or "demo"')
      .option("-p, --protocol <name>", "serve only this protocol; may be repeated", collect)
      .option("--check", "only load the app, to see that it is valid, and exit")
      .addHelpText("after", `\nExamples:\n  ${examples.join("\n  ")}`)
      .action(async (app: string, { check, protocol: protocols, ...options }: Flags) => {
        if (check) return checkOnly(app, protocols);
        await (await import("../roles.ts")).runRole(role as Role, app, { ...options, protocols });
      });
    if (role !== "gateway") {
      const does = "let a debugger attach on 127.0.0.1, and lift the callbacks' time limits";
      command.addOption(new Option("--inspect [port]", does).preset("9229").argParser(parsePort));
    }
    if (role === "start") {
      command
        .option("--watch", "reload the callbacks when the app's files change, keeping the connections")
        .option("--in-memory", "run without Redis though NODE_ENV is production, and lose everything on exit");
    }
  }
}

async function checkOnly(app: string, protocols: string[] | undefined): Promise<void> {
  const { withProtocols } = await import("@halfsync/app");
  const { findApp, loadApp } = await import("../load-app.ts");
  withProtocols(await loadApp(findApp(app)), protocols);
  console.log(`${app} loads.`);
}

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError("Give a port from 0 to 65535, or put --inspect after the app.");
}
