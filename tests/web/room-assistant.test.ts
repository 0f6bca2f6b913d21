import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { jsonLines } from "@halfsync/api";
import { startApp } from "../../packages/testing/src/index.ts";
import { ROOT } from "../harness/folders.ts";
import { load } from "./guide.ts";

const { default: app } = await load(join(ROOT, "examples/room-assistant.ts"));

async function serve(t) {
  const server = await startApp(app, { waitMs: 30_000 });
  t.after(() => server.stop());
  return { server, enter: () => server.connect("rooms", { codec: jsonLines(), url: "/lobby" }) };
}

/** Reads as a page would. Returns the tokens joined, and the text that the end gave. */
async function readAnswer(page) {
  for (let shown = ""; ; ) {
    const { type, text } = await page.next();
    if (type === "end") return [shown, text];
    if (type === "paused") page.send({ type: "resume" });
    else shown += text;
  }
}

test("an answer goes on when the page that asked leaves, and a page that comes late gets all of it", async (t) => {
  const { enter } = await serve(t);
  const [asker, other, prompt] = [await enter(), await enter(), "a b c d e f g h"];
  asker.send({ type: "ask", prompt });
  await asker.take(2);
  asker.destroy();
  const answers = await Promise.all([readAnswer(other), enter().then(readAnswer)]);
  assert.deepEqual(answers.flat(), Array(4).fill(prompt));
});

test("any member can stop the answer, which ends its task, and then ask again", async (t) => {
  const { server, enter } = await serve(t);
  const [asker, other] = [await enter(), await enter()];
  asker.send({ type: "ask", prompt: "word ".repeat(2000) });
  await asker.next();
  other.send({ type: "stop" });
  const [shown, text] = await readAnswer(other);
  assert.equal(shown, text);
  assert.match(text, /^(word )+$/);
  other.send({ type: "ask", prompt: "once more" });
  assert.deepEqual(await readAnswer(other), ["once more", "once more"]);
  // A connection whose task still ran would not be closed as idle.
  await server.advance(700_000);
  assert.equal((await asker.closed()).reason, "idle");
});
