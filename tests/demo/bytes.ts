import { once } from "node:events";
import { connect } from "node:net";

export const hex = (text) => Buffer.from(text.replaceAll(" ", ""), "hex");

/** Writes the bytes in one go, stops sending, and returns all that the server wrote before it closed. */
export async function exchange(port, bytes) {
  const socket = connect(port, "127.0.0.1").end(bytes);
  const chunks = [];
  socket.on("data", (chunk) => chunks.push(chunk));
  await once(socket, "close");
  return Buffer.concat(chunks);
}
