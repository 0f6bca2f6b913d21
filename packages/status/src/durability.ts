import { type Finding, warning } from "./finding.ts";

/** What keeps Redis from losing the writes that it has acknowledged. */
export interface Durability {
  hasAppendOnlyFile: boolean;
  replicas: {
    connected: number;
    /** Those that output waits for. */
    inStep: number;
    /** The most that the deployment has had lately. */
    expected: number;
    /** The key in Redis that remembers that. */
    key: string;
  };
  /** Redis has a replica, and lacks or denies `WAIT`. */
  isWaitDenied: boolean;
  /** `REDIS_URL` has `durable=false`. */
  isWaived: boolean;
}

/** Whether the end of one Redis process loses everything, and nobody has said that it may. */
export const losesEverything = ({ hasAppendOnlyFile, replicas, isWaived }: Durability): boolean =>
  !hasAppendOnlyFile && replicas.connected === 0 && !isWaived;

export const NOT_DURABLE = warning(
  "redis-not-durable",
  "Redis has neither an append-only file nor a replica, so all actors and queued frames are lost if it is killed.",
  "Set appendonly yes and appendfsync always, or give it a replica. If losing them is acceptable, add ?durable=false to REDIS_URL.",
);

export function* durabilityFindings(durability: Durability | undefined): Iterable<Finding> {
  if (!durability) return;
  if (losesEverything(durability)) yield NOT_DURABLE;
  if (durability.isWaitDenied) {
    yield warning(
      "wait-denied",
      "Redis lacks or denies WAIT, so answers are not held until its replicas have them, and a failover can undo what was answered.",
      "Add +wait to the ACL of REDIS_URL's user, or ask Redis's host to allow WAIT.",
    );
  }
  const { inStep, expected, key } = durability.replicas;
  if (inStep < expected) {
    const which =
      expected === 1
        ? "Redis's replica is"
        : `Of Redis's ${expected} replicas, ${expected - inStep} ${expected - inStep === 1 ? "is" : "are"}`;
    yield warning(
      "replica-missing",
      `${which} missing or behind. The promise that a failover undoes nothing that was answered is suspended.`,
      `Bring it back, and do not fail over to it until this finding has gone. If it was removed on purpose, delete the key ${key}, or wait a day.`,
    );
  }
}
