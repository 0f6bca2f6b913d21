export { type Member, startMember } from "./member.ts";
export { exposeMember } from "./metrics.ts";
