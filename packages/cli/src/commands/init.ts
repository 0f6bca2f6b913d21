import type { Command } from "commander";
import { projectFiles } from "../init/project.ts";
import { writeNew } from "../init/write.ts";

export function addInitCommand(program: Command): void {
  program
    .command("init")
    .description("write a new project: an app, a test, a Dockerfile and Compose files; it overwrites nothing")
    .argument("<dir>", "the project's folder, which is made if need be")
    .addHelpText("after", "\nExamples:\n  halfsync init my-app\n  halfsync init services/trackers")
    .action(async (dir: string) => {
      await writeNew(dir, await projectFiles());
      console.log(`Wrote a new project in ${dir}. In that folder, run:\n\n  npm install\n  npm test\n  npm start`);
    });
}
