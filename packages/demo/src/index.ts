import { defineApp } from "halfsync";
import { chat } from "./chat.ts";
import { echo } from "./echo.ts";

export default defineApp({
  protocols: { echo, chat },
  onCompletion({ sender, written, failed }, server) {
    if (sender) server.to({ connection: sender }).send(`* written ${written.length}, failed ${failed.length}`);
  },
});
