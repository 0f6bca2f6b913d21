// A WebSocket server that checks a signed ticket before it accepts, and keeps one connection for each user.
import { createHmac, timingSafeEqual } from "node:crypto";
import { defineApp, defineProtocol, text } from "halfsync";

const sign = (claim: string) =>
  createHmac("sha256", process.env.TICKET_SECRET ?? "")
    .update(claim)
    .digest("base64url");

/** Your web back end gives this to a user who has logged in, and the page opens `ws://host:8081/?ticket=...`. */
export function ticketFor(user: string, expiresAt = Date.now() + 60_000): string {
  const claim = `${Buffer.from(user).toString("base64url")}.${expiresAt}`;
  return `${claim}.${sign(claim)}`;
}

function userOf(ticket: string, now: number): string | undefined {
  const [name = "", expiresAt, signature = ""] = ticket.split(".");
  const [given, expected] = [Buffer.from(signature), Buffer.from(sign(`${name}.${expiresAt}`))];
  const isGenuine = given.length === expected.length && timingSafeEqual(given, expected);
  return isGenuine && now < Number(expiresAt) ? Buffer.from(name, "base64url").toString() : undefined;
}

const account = defineProtocol({
  listen: [{ port: Number(process.env.PORT ?? 8081), transport: "websocket" }],
  codec: text(),
  idleTimeoutMs: Infinity,
  state: () => ({ user: "" }),
  onUpgrade(conn, { url }, frame) {
    const user = userOf(URL.parse(url, "ws://host")?.searchParams.get("ticket") ?? "", frame.receivedAt);
    if (!user) return { status: 401 };
    conn.state.user = user;
  },
  onOpen(conn) {
    const { user } = conn.state;
    // Effects keep their order, so an older login reads this before it is closed, on whichever gateway it is.
    conn.to({ user }).send("You have logged in elsewhere");
    conn.bind(user, { exclusive: true });
    conn.send(`Hello, ${user}`);
  },
  onFrame(conn, message) {
    conn.send(`${conn.user} said: ${message}`);
  },
});

export default defineApp({
  protocols: { account },
  onStart() {
    if (!process.env.TICKET_SECRET) throw new Error("Set TICKET_SECRET to a long random string.");
  },
});
