import { HalfsyncError } from "@halfsync/errors";
import { z } from "zod";

function whole(min: number, max: number) {
  const expected = `a whole number from ${min} to ${max}`;
  return z.string().regex(/^\d+$/, expected).transform(Number).pipe(z.number().min(min, expected).max(max, expected));
}

const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"] as const;

const schema = z.object({
  REDIS_URL: z.string().optional(),
  HALFSYNC_PREFIX: z
    .string()
    .regex(/^[\w.:-]{1,64}$/, "1 to 64 letters, digits, or any of _ . : -")
    .default("halfsync"),
  HALFSYNC_APP_VERSION: z.string().max(200, "at most 200 characters").optional(),
  HALFSYNC_HOST: z.union([z.ipv4(), z.ipv6(), z.hostname()], "an IP address or a host name").default("127.0.0.1"),
  HALFSYNC_HTTP_PORT: whole(0, 65535).default(9464),
  HALFSYNC_API_TOKEN: z
    .string()
    .regex(/^[!-~]+$/, "printable ASCII with no spaces")
    .optional(),
  HALFSYNC_LOG_LEVEL: z
    .string()
    .toLowerCase()
    .pipe(z.enum(LOG_LEVELS, `one of ${LOG_LEVELS.join(", ")}`))
    .default("info"),
  HALFSYNC_SHUTDOWN_MS: whole(500, 3_600_000).default(8000),
  HALFSYNC_MAX_CONNECTIONS: whole(1, 10_000_000).default(100_000),
  HALFSYNC_MAX_BUFFERED_BYTES: whole(2 ** 20, 2 ** 40).default(2 ** 27),
  HALFSYNC_CONCURRENCY: whole(1, 1_000_000).default(20_000),
});

/** Every setting, under the name of its environment variable. */
export type Settings = z.infer<typeof schema>;

export const SETTING_NAMES = schema.keyof().options;

/** Reads the settings. Spaces and a CR around a value are ignored, and an empty value is the same as none. */
export function readSettings(environment: NodeJS.ProcessEnv): Settings {
  const given = SETTING_NAMES.map((name) => [name, environment[name]?.trim() || undefined]);
  const result = schema.safeParse(Object.fromEntries(given));
  if (result.success) return result.data;
  // No value is quoted, since some are secrets.
  const faults = result.error.issues.map(({ path, message }) => `${String(path[0])} must be ${message}`);
  throw new HalfsyncError("HS_BAD_SETTING", `${faults.join("; ")}.`);
}
