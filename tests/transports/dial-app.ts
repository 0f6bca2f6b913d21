import { defineApp, defineProtocol, lines } from "../../packages/api/src/index.ts";

const feed = defineProtocol({
  dial: [JSON.parse(process.env.DIAL)],
  codec: lines(),
  onOpen: (conn) => conn.send(`hello ${conn.remotePort} ${conn.tls?.certificate?.subject.CN ?? "plain"}`),
  onFrame: (conn, line) => conn.send(`got ${line}`),
  onClose: (_, reason) => console.log(JSON.stringify({ closed: true, reason })),
});

export default defineApp({ protocols: { feed } });
