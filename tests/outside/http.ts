export const TOKEN = "a-token-for-the-tests";

/** Calls a gateway's API. The reply is its JSON body, with the status beside the other fields. */
export async function request(gateway, path, body?, headers = {}) {
  const response = await fetch(`${gateway.httpUrl}/v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${TOKEN}`, "content-type": "application/json", ...headers },
    body: typeof body === "object" ? JSON.stringify(body) : body,
  });
  return { status: response.status, ...(await response.json()) };
}
