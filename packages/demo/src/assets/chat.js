const MAX_ENTRIES = 500;
const RECONNECT_MS = 1000;

const [status, log, form, input, button, host] = ["#status", "#log", "form", "input", "button", "#host"].map(
  (selector) => document.querySelector(selector),
);
/** Where the chat's WebSocket is published on another port, open this page as `/?port=N`. */
const port = Number(new URLSearchParams(location.search).get("port")) || 5556;
let socket;

/** What people type is only ever set as text, never as markup. */
function element(tag, className, textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function show(kind, text, author) {
  const isFollowing = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  const entry = element("div", kind);
  if (author) {
    entry.append(element("span", "author", author));
    const hue = [...author].reduce((sum, letter) => (sum + letter.charCodeAt(0) * 137) % 360, 0);
    entry.style.setProperty("--hue", hue);
  }
  entry.append(element("p", "text", text));
  log.append(entry);
  if (log.children.length > MAX_ENTRIES) log.firstChild.remove();
  if (isFollowing || kind === "mine") log.scrollTop = log.scrollHeight;
}

function setStatus(text, isOnline) {
  status.textContent = text;
  status.classList.toggle("online", isOnline);
  button.disabled = !isOnline;
}

function receive({ data: line }) {
  if (line.startsWith("Welcome ")) return setStatus(`You are ${line.slice("Welcome ".length)}`, true);
  if (line.startsWith("* ")) return show("notice", line.slice(2));
  const colon = line.indexOf(": ");
  show("theirs", line.slice(colon + 2), line.slice(0, colon));
}

function connect() {
  socket = new WebSocket(`${location.protocol.replace("http", "ws")}//${location.hostname}:${port}`);
  socket.onmessage = receive;
  socket.onclose = () => {
    setStatus("Reconnecting", false);
    setTimeout(connect, RECONNECT_MS);
  };
}

form.onsubmit = (event) => {
  event.preventDefault();
  socket.send(input.value);
  show("mine", input.value);
  form.reset();
};

host.textContent = location.hostname;
input.focus();
connect();
