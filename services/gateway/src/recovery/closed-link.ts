import type { Transport } from "@halfsync/app";
import { TRANSPORTS } from "@halfsync/wire";
import type { Link } from "../connection/link.ts";

/** The link of a connection whose socket has long gone, and which is only owed its close. */
export function closedLink(transport: Transport): Link {
  return {
    transport,
    capabilities: TRANSPORTS[transport],
    unsent: 0,
    progress: 0,
    write: (_outgoing, onWritten) => void onWritten?.(false),
    pause() {},
    resume() {},
    end() {},
    destroy() {},
  };
}
