import ReconnectingWebSocket from "./partysocket.js";

const MAX_ENTRIES = 500;
/** Begins a message that is for this script: JSON, and not a line to show. */
const FACT = "\x1e";

const find = (selector) => document.querySelector(selector);
const [status, scroller, log, pending] = ["#status", "#scroller", "#log", "#pending"].map(find);
const [form, input] = ["form", "input"].map(find);
/** Where the chat's WebSocket is published on another port, open this page as `/?port=N`. */
const port = Number(new URLSearchParams(location.search).get("port")) || 5556;
/** The server makes this page's name from it, so the name outlives a connection. */
const secret = crypto.getRandomValues(new Uint32Array(4)).join("-");

/** The lines that the server has not confirmed, by their numbers. */
const unconfirmed = new Map();
let lastNumber = 0;
let myName;
/** The id of the last line that arrived. A new connection resumes after it. */
let lastId = "";
/** The id of the next line, which the server announces in a fact just before that line. */
let nextId;

/** What people type is only ever set as text, never as markup. */
function element(tag, className, textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function entryOf(kind, text, author) {
  const entry = element("div", kind);
  if (author) {
    entry.append(element("span", "author", author));
    const hue = [...author].reduce((sum, letter) => (sum + letter.charCodeAt(0) * 137) % 360, 0);
    entry.style.setProperty("--hue", hue);
  }
  entry.append(element("p", "text", text));
  return entry;
}

/** Only what the server sends goes into the log, so that everybody sees one order. */
function show(entry) {
  const isFollowing = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  log.append(entry);
  if (log.children.length > MAX_ENTRIES) log.firstChild.remove();
  if (isFollowing) scroller.scrollTop = scroller.scrollHeight;
}

function setStatus(text, isOnline) {
  status.textContent = text;
  status.classList.toggle("online", isOnline);
}

function onLine(line) {
  // A line with no id, such as one from `halfsync send`, has no author either, whatever it looks like.
  const [, author, text] = (nextId && /^([^ ]+): (.*)$/s.exec(line)) || [];
  if (!author) show(entryOf("notice", line.replace(/^\* /, "")));
  else show(author === myName ? entryOf("mine", text) : entryOf("theirs", text, author));
  lastId = nextId ?? lastId;
}

function onFact({ you, said }) {
  if (you) {
    myName = you;
    setStatus(`You are ${myName}`, true);
  }
  for (const [number, { entry }] of unconfirmed) {
    if (!(number <= said)) break;
    entry.remove();
    unconfirmed.delete(number);
  }
}

function url() {
  const query = new URLSearchParams({ secret, after: lastId });
  return `${location.protocol.replace("http", "ws")}//${location.hostname}:${port}/?${query}`;
}

// The library's own queue is off, since it would not have the lines that were lost on their way.
const socket = new ReconnectingWebSocket(url, null, {
  maxEnqueuedMessages: 0,
  minReconnectionDelay: 300 + 700 * Math.random(),
  maxReconnectionDelay: 3000,
  // Longer than the 10 s for which a gateway waits for a worker to accept the upgrade.
  connectionTimeout: 12_000,
});
socket.onopen = () => {
  for (const [number, { text }] of unconfirmed) socket.send(`${number} ${text}`);
};
socket.onclose = () => setStatus("Reconnecting", false);
socket.onmessage = ({ data }) => {
  const fact = data.startsWith(FACT) ? JSON.parse(data.slice(FACT.length)) : undefined;
  if (fact) onFact(fact);
  else onLine(data);
  nextId = fact?.id;
};

form.onsubmit = (event) => {
  event.preventDefault();
  const [text, entry] = [input.value, entryOf("mine", input.value)];
  unconfirmed.set(++lastNumber, { text, entry });
  socket.send(`${lastNumber} ${text}`);
  pending.append(entry);
  scroller.scrollTop = scroller.scrollHeight;
  form.reset();
};

find("#host").textContent = location.hostname;
input.focus();
