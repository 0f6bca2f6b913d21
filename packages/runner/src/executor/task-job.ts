import type { TaskRun } from "../tasks/task-run.ts";
import { BatchJob, type JobContents } from "./batch-job.ts";
import type { Work } from "./commit-builder.ts";
import type { JobOwner } from "./open-job.ts";

/** The job of one task, which asks for commits while its attempt is still under way. */
export class TaskJob extends BatchJob {
  readonly task: TaskRun;

  constructor(owner: JobOwner, id: number, { task, ...contents }: JobContents & { task: TaskRun }) {
    super(owner, id, contents);
    this.task = task;
    for (const stepper of this.steppers) task.onOutput = () => stepper.noteChange();
  }

  override onCommitted(): void {
    this.task.window.onCommitted();
    super.onCommitted();
  }

  protected override buildCommit(work: Work) {
    const built = super.buildCommit(work);
    built.commit.progressBytes = this.task.sessionBytes.length;
    return built;
  }
}
