import type { Audience } from "../wire/address.ts";
import type { Mail } from "../wire/mail.ts";
import { type Argument, pushList } from "./link.ts";

const spell = (audience: Audience) => (audience === "all" ? "*" : audience.join(","));

/** Appends mail as `include-mail.lua` reads it. */
export function pushMail(args: Argument[], mail: Mail): Argument[] {
  args.push(spell(mail.audience), mail.entry);
  return pushList(args, mail.receipts, ({ id, isQueued, client, header, audience }) => [
    id,
    `${isQueued ? "q" : "-"}${client}\n${header}`,
    spell(audience),
  ]);
}
