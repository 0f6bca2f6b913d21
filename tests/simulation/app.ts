import { defineApp } from "@halfsync/api";
import chaosApp from "../chaos/app.ts";
import { WORKLOADS } from "./workloads/index.ts";

/** The chaos run's app, with the protocols of a seed's workloads. Each further one would only be polled. */
export function appFor(workloads) {
  const { traffic, observer, abused, impatient, other } = chaosApp.protocols;
  const own = Object.assign({}, ...workloads.map((name) => WORKLOADS[name].protocols));
  return defineApp({ ...chaosApp, protocols: { traffic, observer, abused, impatient, other, ...own } });
}
