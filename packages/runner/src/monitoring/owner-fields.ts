/** The connection, actor or other owner of an event. */
export interface LoggedOwner {
  readonly protocolName: string;
  readonly connectionId?: string | undefined;
  readonly actorName?: string | undefined;
}

/** The fields that say whose event a line is about. */
export function ownerFields({ protocolName: protocol, connectionId: connection, actorName: actor }: LoggedOwner) {
  return { protocol, ...(connection && { connection }), ...(actor && { actor }) };
}
