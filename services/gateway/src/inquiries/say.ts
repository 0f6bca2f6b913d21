import { encodeMessage } from "@halfsync/app";
import { type Findings, type Parcel, ParcelBuilder, sealParcel, type Unencoded } from "@halfsync/broker";
import { toError } from "@halfsync/errors";
import type { Connection } from "../connections/connection.ts";
import type { Lane } from "../connections/lane.ts";
import { Delivery } from "../connections/receipts.ts";

/** Sends a message from someone who lacks the app, so it is encoded here. If any codec refuses it, nobody here gets it. */
export function say(recipients: Connection[], message: Unencoded, report: (findings: Findings["say"]) => void): void {
  const parcels = new Map<Lane, Parcel>();
  for (const { lane } of recipients) {
    try {
      if (!parcels.has(lane)) parcels.set(lane, encode(lane, message));
    } catch (thrown) {
      const error = `In ${lane.name}: ${toError(thrown).message}`;
      return report({ written: [], failed: recipients.map(({ id }) => id), error });
    }
  }
  const delivery = new Delivery({ report: (_, outcome) => report(outcome as Findings["say"]) }, "", recipients.length);
  for (const connection of recipients) connection.send(parcels.get(connection.lane) as Parcel, true, delivery);
}

function encode({ protocol: { codec } }: Lane, message: Unencoded): Parcel {
  const value = "base64" in message ? Buffer.from(message.base64, "base64") : message.value;
  const isRaw = "base64" in message && message.isRaw;
  const builder = new ParcelBuilder(isRaw ? "" : codec.terminator, true);
  return sealParcel(builder.add(isRaw ? (value as Buffer) : encodeMessage(codec, value)));
}
