import { untilStatus } from "../harness/status.ts";
import { until } from "../harness/until.ts";

export const APP = new URL("./app.ts", import.meta.url);

/** Waits until `halfsync status --json` has just these findings. */
export async function untilFindings(deployment, codes, also = (_) => true) {
  const what = `the findings [${codes}]`;
  const isWanted = (status) => String(status.findings.map(({ code }) => code)) === String(codes) && also(status);
  const check = async () => {
    await untilStatus(deployment, what, isWanted, 60_000);
    const printed = await deployment.commandJson("status");
    return isWanted(printed) && printed;
  };
  return until(`the command to print ${what}`, check, 60_000);
}
