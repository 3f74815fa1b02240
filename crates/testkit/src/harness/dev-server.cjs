// A dev server for previews: `node dev-server.cjs PORT [ADDRESS]`. Like the real ones, it refuses
// a `Host` or an `Origin` that is not its own.

const { createHash } = require("node:crypto");
const { createServer } = require("node:http");

const [port, address = "127.0.0.1"] = process.argv.slice(2);
const own = `localhost:${port}`;
const isTrusted = ({ host, origin = `http://${own}` }) => host === own && origin === `http://${own}`;

const PAGE = `<!DOCTYPE html><html lang="en"><title>Shop</title>
<body style="font-family: sans-serif"><h1>The shop</h1><p></p><a href="/seen">What the server saw</a>
<script>
  const socket = new WebSocket(location.origin.replace("http", "ws"));
  socket.onopen = () => socket.send("live");
  socket.onmessage = ({ data }) => (document.querySelector("p").textContent = "The socket is " + data);
</script>`;

const server = createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, `http://${own}`);
  if (!isTrusted(request.headers)) return response.writeHead(403).end("Blocked request.");
  if (pathname === "/") return response.setHeader("content-type", "text/html").end(PAGE);
  if (pathname === "/echo") return request.pipe(response);
  if (pathname === "/endless") return response.write("A start");
  if (pathname === "/bytes") return response.end(Buffer.alloc(Number(searchParams.get("count"))));
  // Anywhere else it answers with the request, and with the query as its headers.
  for (const [name, value] of searchParams) response.appendHeader(name, value);
  response.setHeader("content-type", "text/plain").end(JSON.stringify({ url: request.url, ...request.headers }));
});

// Echoes short text messages.
server.on("upgrade", ({ headers }, socket) => {
  if (!isTrusted(headers)) return socket.destroy();
  const key = `${headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
  const accept = createHash("sha1").update(key).digest("base64");
  socket.write(`HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`);
  socket.on("error", () => {});
  socket.on("data", (frame) => {
    const text = frame.subarray(6).map((byte, index) => byte ^ frame[2 + (index % 4)]);
    socket.write(Buffer.from([frame[0], text.length, ...text]));
  });
});

server.listen(port, address, () => console.log(`Serving http://${own}/`));
