// Sockets that lead to the model. Every HTTP client in Node, `fetch` included, gets its sockets from `net` or `tls`.

const http = require("node:http");
const net = require("node:net");
const { Duplex } = require("node:stream");
const tls = require("node:tls");
const { fail } = require("./channel.cjs");

/** @typedef {InstanceType<typeof import("./clock.cjs").Clock>} Clock */
/** @typedef {InstanceType<typeof import("./channel.cjs").Channel>} Channel */
/** @typedef {{ host?: string, port?: number | string, timeout?: number, isSecure: boolean }} Address */

/**
 * The statuses that mean that there is no HTTP answer, as in the library's `HttpAnswer`.
 * @type {Record<number, { syscall: string, code: string }>}
 */
const CONNECTION_ERRORS = {
  600: { syscall: "connect", code: "ECONNREFUSED" },
  601: { syscall: "read", code: "ECONNRESET" },
};

/** The program's end of a connection. It has no handle, so nothing reaches the system. */
class VirtualSocket extends net.Socket {
  /** @type {ReturnType<Clock["after"]> | undefined} */
  #idleTimer;
  #clock;

  /**
   * @param {Address} address
   * @param {Clock} clock
   */
  constructor({ host = "localhost", port, timeout, isSecure }, clock) {
    super();
    this.#clock = clock;
    this.name = `${host}:${port}`;
    /** The server's end. It answers in plain HTTP, even where the program believes that it uses TLS. */
    this.peer = new Duplex({
      read() {},
      write: (chunk, _, done) => {
        this.#idleTimer?.refresh();
        this.push(chunk);
        done();
      },
      final: (done) => {
        this.push(null);
        done();
      },
    });
    if (isSecure) {
      Object.assign(this, { encrypted: true, authorized: true, alpnProtocol: "http/1.1" });
      Object.assign(this, { getPeerCertificate: () => ({}), getProtocol: () => "TLSv1.3", getSession() {} });
    }
    if (timeout) this.setTimeout(timeout);
    Object.assign(this, { connecting: true });
    setImmediate(() => {
      Object.assign(this, { connecting: false });
      for (const event of ["connect", "ready", ...(isSecure ? ["secureConnect"] : [])]) {
        if (!this.destroyed) this.emit(event);
      }
    });
  }

  _read() {}

  /** @type {Duplex["_write"]} */
  _write(chunk, encoding, done) {
    this._writev([{ chunk, encoding }], done);
  }

  /** @type {NonNullable<Duplex["_writev"]>} */
  _writev(chunks, done) {
    if (this.connecting) return void this.once("connect", () => this._writev(chunks, done));
    this.#idleTimer?.refresh();
    for (const { chunk, encoding } of chunks) this.peer.push(Buffer.from(chunk, encoding));
    setImmediate(done);
  }

  /** @type {Duplex["_final"]} */
  _final(done) {
    this.peer.push(null);
    done();
  }

  /** @type {Duplex["_destroy"]} */
  _destroy(error, done) {
    this.#idleTimer?.close();
    this.peer.destroy();
    super._destroy(error, done);
  }

  /**
   * @param {number} timeout
   * @param {() => void} [callback]
   */
  setTimeout(timeout, callback) {
    Object.assign(this, { timeout });
    this.#idleTimer?.close();
    this.#idleTimer = timeout > 0 ? this.#clock.after(() => this.emit("timeout"), timeout).unref() : undefined;
    if (callback) this[timeout > 0 ? "once" : "off"]("timeout", callback);
    return this;
  }

  // Without a handle, `net.Socket`'s own `ref` and `unref` would each add a listener.
  ref() {
    return this;
  }

  unref() {
    return this;
  }
}

/** Node's own HTTP server parses the requests and writes the answers. It never listens. */
class Network {
  /** @type {Map<number, http.ServerResponse>} */
  #open = new Map();
  /** @type {WeakMap<object, VirtualSocket>} */
  #clientOf = new WeakMap();
  #requestsSent = 0;
  #server;
  #channel;
  #clock;

  /**
   * @param {Channel} channel
   * @param {Clock} clock
   */
  constructor(channel, clock) {
    this.#channel = channel;
    this.#clock = clock;
    this.#server = http.createServer({ keepAliveTimeout: 0, maxHeaderSize: 1 << 16 }, (request, response) => {
      /** @type {Buffer[]} */
      const chunks = [];
      request.on("data", (chunk) => chunks.push(chunk));
      request.on("end", () => this.#send(request, Buffer.concat(chunks), response));
    });
    const refuse = (/** @type {unknown} */ _, /** @type {Duplex} */ peer) => {
      const name = this.#clientOf.get(peer)?.name;
      fail(`the program talks to ${name} in something other than plain HTTP/1.1, which cannot be simulated`);
    };
    this.#server.on("upgrade", refuse).on("connect", refuse);
    this.#server.on("clientError", (/** @type {NodeJS.ErrnoException} */ error, peer) => {
      const isCutShort = error.code === "HPE_INVALID_EOF_STATE" || !error.code?.startsWith("HPE_");
      if (isCutShort) peer.destroy();
      else refuse(error, peer);
    });
  }

  /** @param {Address} address */
  connect(address) {
    const socket = new VirtualSocket(address, this.#clock);
    this.#clientOf.set(socket.peer, socket);
    this.#server.emit("connection", socket.peer);
    return socket;
  }

  hasOpenRequests() {
    return this.#open.size > 0;
  }

  /** @param {import("./channel.cjs").Answer} answer */
  deliver({ id, status, headers, body, more }) {
    const response = this.#open.get(id);
    if (!response) return;
    if (more === 0) this.#open.delete(id);
    const error = CONNECTION_ERRORS[status];
    if (error) {
      const socket = this.#clientOf.get(response.req.socket);
      socket?.destroy(Object.assign(new Error(`${error.syscall} ${error.code} ${socket.name}`), error));
      return;
    }
    if (!response.headersSent) {
      response.writeHead(status, [...headers.flat(), "content-length", String(Buffer.byteLength(body) + more)]);
    }
    if (more > 0) response.write(body);
    else response.end(body);
  }

  /**
   * @param {http.IncomingMessage} request
   * @param {Buffer} body
   * @param {http.ServerResponse} response
   */
  #send({ method, url: path, headers }, body, response) {
    const id = ++this.#requestsSent;
    this.#open.set(id, response);
    response.on("close", () => this.#open.delete(id) && this.#channel.send({ type: "hang_up", id }));
    const pairs = Object.entries(headers).map(([name, value]) => [name, String(value)]);
    this.#channel.send({ type: "send", id, method, path, headers: pairs, body: body.toString("base64") });
  }
}

/**
 * Unix sockets stay real, as files do.
 * @param {(address: Address) => net.Socket} connect
 */
function replaceSockets(connect) {
  /** @type {(real: Function, isSecure: boolean) => (...values: any[]) => net.Socket} */
  const replacement =
    (real, isSecure) =>
    (...values) => {
      const options = optionsIn(values);
      if (options.path) return real(...values);
      const socket = connect({ ...options, isSecure });
      const onConnect = values.find((value) => typeof value === "function");
      return onConnect ? socket.once(isSecure ? "secureConnect" : "connect", onConnect) : socket;
    };
  const createConnection = replacement(net.connect, false);
  Object.assign(net, { connect: createConnection, createConnection });
  Object.assign(http.Agent.prototype, { createConnection });
  Object.assign(tls, { connect: replacement(tls.connect, true) });

  /** @type {(owner: any, method: string, what: string) => void} */
  const refuseUnlessUnix = (owner, method, what) => {
    const real = owner[method];
    owner[method] = function (/** @type {any[]} */ ...values) {
      const { path, host = "localhost", port } = optionsIn(values.flat());
      if (!path) fail(`the program ${what} ${host}:${port}, but only HTTP requests can be simulated`);
      return real.apply(this, values);
    };
  };
  refuseUnlessUnix(net.Socket.prototype, "connect", "opens a plain TCP connection to");
  refuseUnlessUnix(net.Server.prototype, "listen", "listens on");
}

/**
 * From the arguments of `net.connect`: options, a path, or a port and a host.
 * @param {any[]} values
 */
function optionsIn([first, second]) {
  if (typeof first === "object") return first;
  if (typeof first === "string" && Number.isNaN(Number(first))) return { path: first };
  return { port: first, host: typeof second === "string" ? second : undefined };
}

module.exports = { Network, replaceSockets };
