// <terminal-screen src="…"> joins xterm.js to a terminal's WebSocket, for as long as it is in the
// page. It fires `change` when its `data-state` does: ready, paused, exited, displaced, closed or
// lost. A link to a port on localhost leads to its `preview` address.

import { FitAddon } from "./xterm/addon-fit.js";
import { WebLinksAddon } from "./xterm/addon-web-links.js";
import { Terminal } from "./xterm/xterm.js";

/** The output that may be on its way. Less makes Ctrl+C take effect sooner. */
const WINDOW_BYTES = 256 * 1024;
const ACK_BYTES = WINDOW_BYTES / 8;
const INPUT_BYTES = 64 * 1024;
const COLOURS = ["red", "green", "yellow", "blue", "magenta", "cyan"];
/** What a phone's keyboard lacks. */
const KEYS = { Esc: "\x1b", Tab: "\t", "Ctrl+C": "\x03", "Ctrl+D": "\x04", "↑": "\x1b[A", "↓": "\x1b[B" };

const styled = Promise.all(["xterm/xterm.css", "screen.css"].map(addStylesheet));

class TerminalScreen extends HTMLElement {
  #leaving = new AbortController();

  async connectedCallback() {
    const { signal } = (this.#leaving = new AbortController());
    await styled;
    if (signal.aborted) return;

    const area = document.createElement("div");
    const terminal = new Terminal({
      fontFamily: getComputedStyle(this).getPropertyValue("--mono"),
      fontSize: 13,
      lineHeight: 1.2,
      minimumContrastRatio: 4.5,
      scrollback: 5000,
      theme: themeOf(this),
      linkHandler: { activate: (_, url) => this.#follow(url) },
    });
    this.replaceChildren(area, extraKeys(terminal));
    terminal.loadAddon(new WebLinksAddon((_, url) => this.#follow(url)));
    terminal.attachCustomKeyEventHandler((event) => !isForBrowser(event, terminal));
    withStyleNonce(() => terminal.open(area));
    terminal.textarea.ariaLabel = "Terminal input. Shift+Tab leaves it.";

    const observers = [fitTo(area, terminal), followTheme(this, terminal, signal)];
    const socket = this.#connect(terminal, signal);
    signal.addEventListener("abort", () => {
      observers.forEach((observer) => observer.disconnect());
      socket.close();
      terminal.dispose();
    });
    // A pinned terminal must not take the keys from the composer.
    if (!document.activeElement?.matches("textarea, input")) terminal.focus();
  }

  disconnectedCallback() {
    this.#leaving.abort();
  }

  #connect(terminal, signal) {
    const url = new URL(`${this.getAttribute("src")}?window=${WINDOW_BYTES}`, location.href);
    const socket = new WebSocket(url.href.replace("http", "ws"));
    socket.binaryType = "arraybuffer";
    const on = (type, handler) => socket.addEventListener(type, handler, { signal });
    const send = (data) => socket.readyState === WebSocket.OPEN && socket.send(data);
    const resize = () =>
      send(JSON.stringify({ type: "resize", columns: terminal.cols, rows: terminal.rows }));
    const input = (bytes) => {
      for (let start = 0; start < bytes.length; start += INPUT_BYTES) {
        send(bytes.subarray(start, start + INPUT_BYTES));
      }
    };
    // The terminal answers the queries in a replay too, and nothing waits for those answers.
    terminal.onData((text) => this.dataset.state === "ready" && input(new TextEncoder().encode(text)));
    terminal.onBinary((text) => input(Uint8Array.from(text, (byte) => byte.charCodeAt(0))));
    terminal.onResize(resize);

    let shown = 0;
    const acknowledge = (bytes) => {
      shown += bytes;
      if (shown >= ACK_BYTES) {
        send(JSON.stringify({ type: "ack", bytes: shown }));
        shown = 0;
      }
    };
    // In order with the output, which is shown later than it arrives.
    const report = (state) => terminal.write("", () => signal.aborted || this.#become(state));
    on("open", resize);
    on("message", ({ data }) => {
      if (typeof data === "string") return report(JSON.parse(data).type);
      terminal.write(new Uint8Array(data), () => acknowledge(data.byteLength));
    });
    on("close", ({ code }) => code === 1000 || report("lost"));
    return socket;
  }

  #become(state) {
    this.dataset.state = state;
    this.dispatchEvent(new Event("change", { bubbles: true }));
  }

  #follow(address) {
    const url = new URL(address);
    const link = document.createElement("a");
    if (["localhost", "127.0.0.1", "0.0.0.0", "[::1]"].includes(url.hostname)) {
      link.href = `${this.getAttribute("preview")}?port=${url.port || 80}`;
    } else {
      Object.assign(link, { href: url.href, target: "_blank", rel: "noopener noreferrer" });
    }
    this.append(link);
    link.click();
    link.remove();
  }
}

customElements.define("terminal-screen", TerminalScreen);

function addStylesheet(path) {
  const link = document.createElement("link");
  Object.assign(link, { rel: "stylesheet", href: new URL(path, import.meta.url) });
  document.head.append(link);
  return new Promise((resolve) => (link.onload = link.onerror = resolve));
}

/** xterm.js makes its style elements as it opens, and has no option for the page's nonce. */
function withStyleNonce(open) {
  const { nonce } = document.querySelector("script[nonce]");
  document.createElement = (name) => {
    const element = Document.prototype.createElement.call(document, name);
    return name === "style" ? Object.assign(element, { nonce }) : element;
  };
  try {
    open();
  } finally {
    delete document.createElement;
  }
}

/** Copying, pasting, and the way out for someone without a mouse. */
function isForBrowser({ key, ctrlKey, shiftKey, altKey }, terminal) {
  const withControl = ctrlKey && !altKey && !navigator.platform.startsWith("Mac") && key.toLowerCase();
  return (key === "Tab" && shiftKey) || withControl === "v" || (withControl === "c" && terminal.hasSelection());
}

function extraKeys(terminal) {
  const row = document.createElement("footer");
  for (const [label, keys] of Object.entries(KEYS)) {
    const button = document.createElement("button");
    Object.assign(button, { type: "button", className: "button small", textContent: label });
    // It keeps the focus, and so the keyboard, where it is.
    button.onmousedown = (event) => event.preventDefault();
    button.onclick = () =>
      terminal.input(terminal.modes.applicationCursorKeysMode ? keys.replace("[", "O") : keys);
    row.append(button);
  }
  return row;
}

function fitTo(area, terminal) {
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  fit.fit();
  const observer = new ResizeObserver(() => area.clientHeight > 0 && fit.fit());
  observer.observe(area);
  return observer;
}

function followTheme(element, terminal, signal) {
  const apply = () => (terminal.options.theme = themeOf(element));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", apply, { signal });
  const observer = new MutationObserver(apply);
  observer.observe(document.documentElement, { attributeFilter: ["data-theme"] });
  return observer;
}

/** The page's tokens, as the plain colours that xterm.js takes. */
function themeOf(element) {
  const probe = element.appendChild(document.createElement("span"));
  const colour = (token) => {
    probe.style.color = `var(--${token})`;
    return getComputedStyle(probe).color;
  };
  const theme = {
    background: colour("page"),
    foreground: colour("text"),
    cursor: colour("text"),
    cursorAccent: colour("page"),
    selectionBackground: colour("accent"),
    brightBlack: colour("muted"),
  };
  for (const name of COLOURS) {
    theme[name] = theme[`bright${name[0].toUpperCase()}${name.slice(1)}`] = colour(name);
  }
  probe.remove();
  return theme;
}
