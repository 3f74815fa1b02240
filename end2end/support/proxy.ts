// A reverse proxy on loopback under another host name, whose connections a test can cut.

import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";

import { run } from "./processes";

const HOST = "ongoing.test";

export class ReverseProxy {
  /** The server's address. */
  upstream = "";
  private down = false;
  private readonly sockets = new Set<net.Socket>();

  private constructor(
    private readonly scheme: string,
    private readonly server: http.Server,
  ) {
    server.on("connection", (socket) => {
      if (this.down) socket.destroy();
      this.sockets.add(socket.on("close", () => this.sockets.delete(socket)));
    });
    server.on("request", (request, response) => this.forward(request, response));
    server.on("upgrade", (request, socket: net.Socket) => this.tunnel(request, socket));
  }

  static async start(scheme: "http" | "https"): Promise<ReverseProxy> {
    const server = scheme === "http" ? http.createServer() : https.createServer(await certificate());
    await once(server.listen(0, "127.0.0.1"), "listening");
    return new ReverseProxy(scheme, server);
  }

  get url(): string {
    return `${this.scheme}://${HOST}:${(this.server.address() as net.AddressInfo).port}`;
  }

  /** The server's settings. With TLS, pages and previews come through this port too. */
  get variables(): Record<string, string> {
    const others = {
      ONGOING_APPS_URL: this.url.replace(HOST, "apps.test"),
      ONGOING_PREVIEW_URL: this.url.replace(HOST, "previews.test"),
    };
    return { ONGOING_PUBLIC_URL: this.url, ...(this.scheme === "https" && others) };
  }

  /** Drops every connection, and refuses new ones until `mend`. */
  cut(): void {
    this.down = true;
    for (const socket of this.sockets) socket.destroy();
  }

  mend(): void {
    this.down = false;
  }

  close(): void {
    this.cut();
    this.server.close();
  }

  /** Like many proxies, it names the upstream as the host. Pages and previews need their own names. */
  private headers(request: http.IncomingMessage): http.IncomingHttpHeaders {
    const host = request.headers.host?.startsWith(HOST) ? new URL(this.upstream).host : request.headers.host;
    return { ...request.headers, host, "x-forwarded-proto": this.scheme };
  }

  private forward(request: http.IncomingMessage, response: http.ServerResponse): void {
    const options = { method: request.method, headers: this.headers(request) };
    const outgoing = http.request(this.upstream + request.url, options, (answer) => {
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers));
    });
    request.pipe(outgoing.on("error", () => response.destroy()));
  }

  private tunnel(request: http.IncomingMessage, socket: net.Socket): void {
    const upstream = net.connect(Number(new URL(this.upstream).port), "127.0.0.1");
    const headers = Object.entries(this.headers(request)).map(([name, value]) => `${name}: ${String(value)}`);
    upstream.write([`GET ${request.url} HTTP/1.1`, ...headers, "", ""].join("\r\n"));
    for (const [from, to] of [
      [socket, upstream],
      [upstream, socket],
    ]) {
      from
        .on("error", () => to.destroy())
        .on("close", () => to.destroy())
        .pipe(to);
    }
  }
}

async function certificate(): Promise<https.ServerOptions> {
  const args = `req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=${HOST} -keyout - -out -`;
  const pem = await run("openssl", args.split(" "));
  return { key: pem, cert: pem };
}
