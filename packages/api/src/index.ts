export {
  type Addressing,
  type App,
  type CloseReason,
  type Completion,
  type Conn,
  type Dial,
  defineApp,
  defineProtocol,
  type Frame,
  type Listen,
  type Mode,
  type PeerCertificate,
  type Protocol,
  type Recipients,
  type SendOptions,
  type Target,
  type TlsInfo,
  type Transport,
  type UpgradeRequest,
  type UpgradeVerdict,
} from "@halfsync/app";
export {
  type AskOptions,
  type Client,
  type ConnectionInfo,
  type ConnectOptions,
  connect,
  type Outcome,
  type RemoteRecipients,
  type WaitOptions,
} from "@halfsync/client";
export * from "@halfsync/codecs";
export { type ErrorCode, HalfsyncError } from "@halfsync/errors";
