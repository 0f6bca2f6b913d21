import { randomUUID } from "node:crypto";
import { AppDriver } from "../harness/app-driver.ts";

export const newGroup = () => randomUUID().slice(0, 8);
export const numbers = (from, to) => Array.from({ length: to - from }, (_, index) => String(from + index));

export const newDriver = () => new AppDriver(new URL("./app.ts", import.meta.url), "main");

/** The frames that start the task `count`, and that join a group. */
export const start = (input) => `start count ${JSON.stringify(input)}`;
export const join = (group, options) => `join ${group} ${JSON.stringify(options)}`;
