import { HalfsyncError } from "@halfsync/errors";

/**
 * Says whether a request may come from its `Origin`. A browser lets any page open a WebSocket, cookies and all, and
 * leaves this check to the server. Other clients send no origin, and are let in.
 */
export function originCheck(
  protocol: string,
  origins: readonly string[] = [],
): (origin?: string, host?: string) => boolean {
  if (origins.includes("*")) return () => true;
  const allowed = new Set(
    origins.map((origin) => {
      const normal = normalOrigin(origin);
      if (normal && !normal.includes("*")) return normal;
      const advice = 'Write it as "https://app.example.com", or "*" for any';
      throw new HalfsyncError("HS_BAD_APP", `The protocol ${protocol} lists ${origin}, which is no origin. ${advice}.`);
    }),
  );
  return (origin, host) => {
    if (origin === undefined || allowed.has(normalOrigin(origin) ?? "")) return true;
    const hostname = URL.parse(origin)?.hostname;
    return Boolean(hostname && host) && hostname === URL.parse(`http://${host}`)?.hostname;
  };
}

/** `URL.origin` would do, but is "null" for the schemes of apps and extensions. */
function normalOrigin(text: string): string | undefined {
  const url = URL.parse(text);
  return url?.host ? `${url.protocol}//${url.host}` : undefined;
}
