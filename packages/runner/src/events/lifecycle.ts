import type { Actor, CloseReason, Conn, Frame, Protocol, UpgradeVerdict } from "@halfsync/app";
import { checkResponse } from "@halfsync/codecs/http";
import type { EventKind, Session } from "@halfsync/wire";
import { decodeState } from "../state/state.ts";
import type { Cursor } from "./cursor.ts";

/** A connection that closed itself, or failed, has that for its reason, whatever its gateway saw. */
const OWN_REASONS: Partial<Record<Session["phase"], CloseReason>> = { closing: "server", failed: "error" };

const CALLBACKS: Partial<Record<EventKind, keyof Protocol>> = {
  upgrade: "onUpgrade",
  open: "onOpen",
  attach: "onAttach",
  timer: "onTimer",
  idle: "onIdle",
  gap: "onGap",
  taskEnd: "onTaskEnd",
};

/** The name of the callback for an event that is not a frame. */
export const lifecycleName = (kind: EventKind): keyof Protocol => CALLBACKS[kind] ?? "onClose";

/** Calls the callback for an event that is not a frame. */
export function callLifecycle(
  protocol: Protocol,
  event: Cursor,
  { phase }: Session,
  conn: Conn,
  frame: Frame,
): unknown {
  const text = event.payload.toString();
  switch (event.segment.kind) {
    case "upgrade":
      return protocol.onUpgrade?.(conn, JSON.parse(text), frame);
    case "open":
      return protocol.onOpen?.(conn, frame);
    case "attach":
      return protocol.onAttach?.(conn as Conn & { actor: Actor }, frame);
    case "timer":
      return protocol.onTimer?.(conn, text, frame);
    case "idle":
      return protocol.onIdle?.(conn, frame);
    case "gap":
      return protocol.onGap ? protocol.onGap(conn, text, frame) : conn.close();
    case "taskEnd": {
      const { name, outcome, result } = event.taskEnd;
      return protocol.onTaskEnd?.(conn, name, outcome, frame, result && decodeState(Buffer.from(result, "base64")));
    }
    default:
      return protocol.onClose?.(conn, OWN_REASONS[phase] ?? (text as CloseReason), frame);
  }
}

/**
 * What `onUpgrade` returned, in a form that survives JSON. It throws if a header cannot be sent.
 * The gateway checks the status and the subprotocol.
 */
export function verdictOf(returned: unknown): UpgradeVerdict {
  const fields = Object(returned);
  const headers = fields.headers ? { headers: checkResponse({ headers: fields.headers }).headers } : {};
  if ("status" in fields) return { status: Number(fields.status) || 0, ...headers };
  return (fields.subprotocol ?? null) === null ? headers : { subprotocol: String(fields.subprotocol), ...headers };
}
