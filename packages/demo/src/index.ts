import { defineApp } from "halfsync";
import { chat } from "./chat.ts";
import { echo } from "./echo.ts";
import { smtp } from "./smtp.ts";
import { tracker } from "./tracker.ts";
import { web } from "./web.ts";

export default defineApp({
  protocols: { echo, chat, smtp, tracker, web },
  onCompletion({ sender, written, failed }, server) {
    if (sender) server.to({ connection: sender }).send(`* written ${written.length}, failed ${failed.length}`);
  },
});
