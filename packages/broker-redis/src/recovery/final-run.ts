import {
  decodeBatch,
  decodeRecord,
  decodeSession,
  eventSegment,
  type Peer,
  type Run,
  segmentsAfter,
  TRANSPORTS,
  unsplit,
} from "@halfsync/wire";

/** What is still to be run for a connection whose gateway has ended. With nothing, the protocol is empty. */
export interface FinalRun {
  connection: number;
  protocol: string;
  run?: Run;
}

/**
 * Joins a connection's stored record, which has its last committed session, to the events that its gateway left behind,
 * if it had the time to leave any.
 */
export function finalRun(connection: number, record?: Buffer | null, leftover?: Buffer | null): FinalRun {
  const batch = leftover ? decodeBatch(leftover) : undefined;
  const left = batch?.runs[0];
  if (!record) {
    // With no record the connection has either had its close, or not yet had its open.
    const isUnopened = batch && left?.segments.some((segment) => segment.kind === "open");
    return isUnopened ? { connection, protocol: batch.protocol, run: left } : { connection, protocol: "" };
  }

  const { protocol, session } = decodeRecord(record);
  if (!batch || !left) {
    const segments = [eventSegment("close", Date.now(), "gateway-lost")];
    return { connection, protocol, run: { connection, first: 0, session, segments } };
  }
  return { connection, protocol, run: { ...afterCuts(left, batch.runs[1], session), session } };
}

/**
 * The gateway split its leftover by the codec that it last knew. If the run in flight has since switched mode, all
 * that lay behind the switch goes on unsplit, and the worker splits it. `inFlight` is that run's events.
 */
function afterCuts(left: Run, inFlight: Run | undefined, session: Buffer): Run {
  const [before, { cuts, cutAt, lateBytes, mode, transport }] = [decodeSession(left.session), decodeSession(session)];
  if (cuts === before.cuts) return left;
  // A cut that was not a switch was the start of TLS, which voids the plaintext behind it.
  const couldStartTls = (JSON.parse(before.peer) as Peer).canStartTls;
  const isSwitch = !couldStartTls || (cuts === before.cuts + 1 && mode !== before.mode);
  if (!isSwitch) return { ...left, segments: left.segments.slice(-1) };
  const first = inFlight && cutAt ? cutAt : left.first;
  const behind = [
    ...(inFlight && cutAt ? segmentsAfter(inFlight.segments, cutAt - inFlight.first) : []),
    ...left.segments,
  ];
  return { ...left, first, segments: TRANSPORTS[transport].carriesMessages ? behind : unsplit(behind, lateBytes) };
}
