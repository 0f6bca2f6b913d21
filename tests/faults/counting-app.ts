import { defineApp, defineProtocol, lines } from "@halfsync/api";

/** Each frame and each post adds one to an actor's count, and is answered with it. */
const counting = defineProtocol({
  listen: [{ port: 0 }],
  codec: lines(),
  actor: {
    state: () => ({ count: 0 }),
    onMessage: (actor) => ++actor.state.count,
  },
  onOpen: (conn) => conn.attach("device"),
  onFrame: (conn) => conn.send(`${++conn.actor.state.count}`),
});

export default defineApp({ protocols: { counting } });
