import { type App, type Completion, type Protocols, protocolOf } from "@halfsync/app";
import { checkApp } from "@halfsync/app/check";
import { type Client, clientCalls } from "@halfsync/client";
import type { Codec } from "@halfsync/codecs";
import { openClient, type TestClient } from "./client.ts";
import { TestDeployment } from "./deployment.ts";
import { HttpMemoryLink } from "./http-link.ts";
import { type RunningServer, runningServers } from "./local-client.ts";
import { MemoryLink, transportOf } from "./memory-link.ts";
import type { ConnectOptions, Failure, LogLine, ParkedEvent, ParkedFilter, TestOptions } from "./options.ts";
import { fromOutside } from "./outside.ts";

/** A codec that can encode what it decodes has one kind of message. Any other names a type for each direction. */
type ClientWith<In, Out> = [In] extends [Out] ? TestClient<In, Out> : TestClient<Out, In>;
type ClientOf<C extends Protocols[string]["codec"]> = ClientWith<ReturnType<C["decodeAt"]>, Parameters<C["encode"]>[0]>;

/**
 * An app that runs inside a test. Whatever it has you wait for rejects as soon as a callback fails.
 * It also has the calls of `connect(app)`, which wait for callbacks to settle, and time out on the test's clock.
 */
export interface TestServer<P extends Protocols = Protocols> extends Omit<Client<P>, "close">, AsyncDisposable {
  /** Connects a client that has a codec of its own, for a protocol whose replies are not framed as its requests are. */
  connect<In, Out>(
    protocol: keyof P & string,
    options: ConnectOptions & { codec: Codec<In, Out> },
  ): Promise<TestClient<In, Out>>;
  /** Connects a client that uses the protocol's codec, and waits for `onUpgrade` and `onOpen`. */
  connect<Name extends keyof P & string>(protocol: Name, options?: ConnectOptions): Promise<ClientOf<P[Name]["codec"]>>;
  /** Waits until every callback that can run has run. */
  settle(): Promise<void>;
  /** Moves the clock, and on the way runs the timers, idle checks, retries and timeouts that fall due. */
  advance(ms: number): Promise<void>;
  /** Handles parked events again, all of them unless told otherwise, and says how many they were. */
  replay(filter?: ParkedFilter): Promise<number>;
  /** Runs another release's callbacks from now on, as a deploy of the workers does. Connections and actors stay. */
  deploy<Next extends Protocols>(app: App<Next>): Promise<void>;
  /** The clock, as `frame.receivedAt` reads it. */
  now(): number;
  /** Closes every connection as `"shutdown"`, runs `onClose` and `onStop`, and leaves nothing running. */
  stop(): Promise<void>;
  /** Every completion so far, whether or not the app has an `onCompletion`. */
  readonly completions: readonly Completion[];
  /** Every event that was parked, and has not been replayed. */
  readonly parked: readonly ParkedEvent[];
  /** Every attempt that failed. */
  readonly failures: readonly Failure[];
  /** What a deployment would have logged. */
  readonly logs: readonly LogLine[];
}

/**
 * Runs an app on the real gateway and callback code, with no Redis, ports or threads, and a clock that you move.
 *
 * @example
 * const server = await startApp(app);
 * const client = await server.connect("echo");
 * client.send("hello");
 * assert.equal(await client.next(), "hello");
 * await server.stop();
 */
export async function startApp<P extends Protocols>(app: App<P>, options: TestOptions = {}): Promise<TestServer<P>> {
  const checked = checkApp(app);
  const deployment = new TestDeployment(checked, options);
  await deployment.started();
  const { completions, parked, failures, logs } = deployment.recorder;
  const server: RunningServer = { apps: new Set([app]), withClient: fromOutside(deployment) };
  runningServers.add(server);

  async function connect(name: string, how: ConnectOptions & { codec?: Codec } = {}): Promise<TestClient> {
    const protocol = protocolOf(checked, name);
    const Link = transportOf(protocol, how) === "http" ? HttpMemoryLink : MemoryLink;
    const link = new Link(deployment, name, protocol, how);
    await deployment.settle();
    return openClient(deployment, link, how.codec ?? protocol.codec);
  }

  async function replay(filter: ParkedFilter = {}): Promise<number> {
    const fields = Object.keys(filter) as (keyof ParkedFilter)[];
    const isChosen = (event: ParkedFilter) => fields.every((field) => event[field] === filter[field]);
    await deployment.settle();
    deployment.recorder.forgetParked(isChosen);
    const count = deployment.broker.replay(isChosen);
    await deployment.settle();
    return count;
  }

  async function deploy<Next extends Protocols>(next: App<Next>): Promise<void> {
    server.apps.add(next);
    await deployment.deploy(checkApp(next));
  }

  function stop(): Promise<void> {
    runningServers.delete(server);
    return deployment.stop();
  }

  return {
    ...clientCalls(checked, server.withClient),
    replay,
    deploy,
    connect: connect as TestServer<P>["connect"],
    settle: () => deployment.settle(),
    advance: (ms) => deployment.advance(ms),
    now: () => deployment.clock.now(),
    stop,
    [Symbol.asyncDispose]: stop,
    completions,
    parked,
    failures,
    logs,
  };
}
