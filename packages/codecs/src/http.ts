import { type Bytes, LF, messageBytes } from "./bytes.ts";
import { type Codec, defineCodec } from "./codec.ts";
import { badFrame, badMessage, wrongType } from "./refusals.ts";

/** A request, as {@link http} gives it to `onFrame`. */
export interface HttpRequest {
  /** In capitals, such as `GET`. */
  method: string;
  /** The path and the query, as they were sent. */
  url: string;
  /** With lower-case names. The values of a repeated header are joined by commas. */
  headers: Record<string, string | undefined>;
  /** Empty if there is none. */
  body: Buffer;
}

/** What `conn.send` takes with {@link http}. */
export interface HttpResponse {
  /** From 200 to 599: 200 unless told otherwise. */
  status?: number | undefined;
  /** A list repeats the header. `content-length` and `transfer-encoding` are the gateway's to set. */
  headers?: Record<string, string | number | readonly string[] | undefined> | undefined;
  /** Unless `content-type` is given, a string is sent as plain text and bytes as `application/octet-stream`. */
  body?: Bytes | undefined;
}

/** A response that has been checked, as a gateway writes it. */
export interface CheckedResponse {
  status: number;
  headers: Record<string, string[]>;
  body: Buffer;
}

const FRAMING_HEADERS = ["content-length", "transfer-encoding", "trailer"];

/** Whole requests and responses, for a listener with `transport: "http"`. */
export function http(): Codec<HttpRequest, HttpResponse> {
  return defineCodec({
    isHttp: true,
    split: () => ({ fatal: 'http() needs a listener with transport: "http"' }),
    decode: (frame) => unpack(frame) as HttpRequest,
    encode: (response: HttpResponse) => pack(checkResponse(response)),
  });
}

/** Between a gateway and a worker, a request or a response is a line of JSON, and then its body as it is. */
export function pack({ body, ...head }: HttpRequest | CheckedResponse): Buffer {
  return Buffer.concat([Buffer.from(`${JSON.stringify(head)}\n`), body]);
}

/** The reverse of {@link pack}. */
export function unpack(bytes: Buffer): object {
  const end = bytes.indexOf(LF);
  try {
    return { ...JSON.parse(bytes.toString("utf8", 0, end)), body: bytes.subarray(end + 1) };
  } catch {
    throw badFrame("http", 'it did not come from a listener with transport: "http"');
  }
}

/** Fills in the defaults, and throws unless the response can be written as it is. */
export function checkResponse(response: HttpResponse): CheckedResponse {
  if (!isRecord(response)) throw wrongType("http", response, "{ status?, headers?, body? }");
  const { status = 200, headers: given = {}, body = "", ...others } = response;
  if (Object.keys(others).length > 0) {
    throw badMessage("http", "a response has only status, headers and body. To answer with JSON, put its text in body");
  }
  if (!Number.isInteger(status) || status < 200 || status > 599) {
    throw badMessage("http", "status must be a whole number from 200 to 599");
  }
  if (!isRecord(given)) throw badMessage("http", "headers must be a plain object");

  const bytes = messageBytes("http", body);
  const headers: CheckedResponse["headers"] = Object.create(null);
  for (const [name, value] of Object.entries(given)) {
    const key = name.toLowerCase();
    if (value === undefined || FRAMING_HEADERS.includes(key)) continue;
    headers[key] = [...(headers[key] ?? []), ...checkHeader(name, [value].flat())];
  }
  if (bytes.length > 0) {
    headers["content-type"] ??= [typeof body === "string" ? "text/plain; charset=utf-8" : "application/octet-stream"];
  }
  return { status, headers, body: bytes };
}

function checkHeader(name: string, values: unknown[]): string[] {
  // An import would have every callback thread load all of node:http as it starts, and its WebSocket client too.
  const { validateHeaderName, validateHeaderValue } = process.getBuiltinModule("node:http");
  try {
    validateHeaderName(name);
  } catch {
    throw badMessage("http", "a header's name is empty, or has a character that HTTP does not allow");
  }
  return values.map((value) => {
    if (typeof value !== "string" && typeof value !== "number") {
      throw badMessage("http", `the header ${name} must be a string, a number or a list of strings`);
    }
    try {
      validateHeaderValue(name, String(value));
    } catch {
      throw badMessage("http", `the header ${name} has a line break, a control character or one outside Latin-1`);
    }
    return String(value);
  });
}

function isRecord(value: unknown): boolean {
  return Object.prototype.toString.call(value) === "[object Object]";
}
