import type { ActorDefinition, App, Protocol } from "@halfsync/app";
import { raw } from "@halfsync/codecs";
import { HalfsyncError } from "@halfsync/errors";

export function lacking(protocol: string, callback: string): HalfsyncError {
  return new HalfsyncError("HS_BAD_APP", `This worker's ${protocol} has no ${callback}. Deploy the release that has.`);
}

/** No callback sees the state, so none is too new for it. */
export const isStandIn = (definition: ActorDefinition | undefined) => definition?.stateVersion === Infinity;

/**
 * The app, with stand-ins if it lacks this protocol or its actors, as after a rollback or a renaming. Those actors still
 * expire and can be erased, and their connections go on without them. An event that needs a missing callback fails.
 */
export function withActorsOf(app: App, name: string): App {
  const known = Object.hasOwn(app.protocols, name) ? app.protocols[name] : undefined;
  if (known?.actor) return app;
  const failing = (callback: string) => () => {
    throw lacking(name, callback);
  };
  const protocol: Protocol = known ?? {
    listen: [],
    codec: { ...raw(), encode: failing("codec") },
    onFrame: failing("onFrame"),
    onClose: failing("onClose"),
  };
  const actor = { stateVersion: Infinity, onSettled: failing("actor.onSettled") };
  return { ...app, protocols: { ...app.protocols, [name]: { ...protocol, actor } } };
}
