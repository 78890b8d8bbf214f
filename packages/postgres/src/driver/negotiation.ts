import type { EventEmitter } from "node:events";
import { isIP, Socket } from "node:net";
import { checkServerIdentity, connect, type TLSSocket } from "node:tls";
import { credentials } from "../tls.ts";
import { TlsError, type TlsSettings } from "../url.ts";

/** The parts of pg's Connection that its types leave out. */
export interface Connection extends EventEmitter {
  stream: Socket;
  _connecting: boolean;
  _ending: boolean;
  /** For a Unix socket, pg gives only the path. */
  connect(port: number | string, host?: string): void;
  attachListeners(stream: Socket): void;
  sendSASLInitialResponseMessage(mechanism: string, response: string): void;
}

const NO_HBA_ENTRY = "28000";
const UNBOUND = "channel_binding=require needs SCRAM over TLS";
const codeOf = (error: Error) => (error as { code?: string }).code ?? "";

/**
 * pg either insists on TLS or never asks for it. This takes a connection over until it has logged in, and tries
 * the other way under `allow` and `prefer`. To pg it is a plain one, on which it logs in at every "connect".
 */
export class Negotiation {
  readonly #connection: Connection;
  readonly #settings: TlsSettings;
  readonly #emit: Connection["emit"];
  #otherWay: (() => void) | undefined;
  #firstError: Error | undefined;
  #mechanism = "";
  #bound = false;
  #loggedIn = false;

  constructor(connection: Connection, settings: TlsSettings) {
    this.#connection = connection;
    this.#settings = settings;
    this.#emit = connection.emit.bind(connection);
    connection.emit = (event, ...args) => this.#intercept(String(event), args);
    connection.connect = (port, host) => {
      connection._connecting = true;
      if (host === undefined) this.#watch(connection.stream.connect(String(port), () => this.#logIn()));
      else this.#dial(Number(port), host, settings.mode !== "disable" && settings.mode !== "allow");
    };
    const startSasl = connection.sendSASLInitialResponseMessage.bind(connection);
    connection.sendSASLInitialResponseMessage = (mechanism, response) => {
      this.#mechanism = mechanism;
      if (settings.bindsChannel && !mechanism.endsWith("-PLUS")) this.#fail(new TlsError(UNBOUND));
      else startSasl(mechanism, response);
    };
  }

  #dial(port: number, host: string, encrypted: boolean): void {
    const hasChoice = !this.#firstError && ["allow", "prefer"].includes(this.#settings.mode);
    const socket = this.#connection.stream;
    this.#watch(socket);
    socket.connect(port, host, () => {
      socket.setNoDelay(true).setKeepAlive(true, 10_000);
      if (hasChoice) this.#otherWay = () => this.#dial(port, host, !encrypted);
      if (!encrypted) this.#logIn();
      else if (this.#settings.direct) this.#encrypt(socket, host);
      else this.#ask(socket, host);
    });
  }

  #ask(socket: Socket, host: string): void {
    socket.write(SSL_REQUEST);
    socket.once("data", (bytes) => {
      // Bytes after the answer's one letter would be taken for the server's, though anyone could have sent them.
      const answer = bytes.toString("latin1");
      const { mode } = this.#settings;
      if (answer === "S") return this.#encrypt(socket, host);
      this.#otherWay = undefined;
      if (answer !== "N") return this.#fail(new Error("the server did not answer the connection's start"));
      if (mode === "prefer") return this.#logIn();
      this.#fail(this.#firstError ?? new TlsError(`the server has no TLS, which sslmode=${mode} needs`));
    });
  }

  #encrypt(socket: Socket, host: string): void {
    try {
      const secure = startTls(socket, host, this.#settings).once("secureConnect", () => this.#logIn());
      this.#connection.stream = secure;
      this.#watch(secure);
    } catch (error) {
      this.#fail(error as Error);
    }
  }

  #logIn(): void {
    this.#connection.attachListeners(this.#connection.stream);
    this.#emit("connect");
  }

  #intercept(event: string, args: unknown[]): boolean {
    // pg reports a server's false proof, and would then go on to answer its request for the password.
    if (this.#connection.stream.destroyed) return true;
    if (event === "error") this.#connection.stream.destroy();
    if (event === "authenticationSASLFinal") this.#bound = this.#mechanism.endsWith("-PLUS");
    const unbound = /^(authentication(Cleartext|MD5|Ok)|readyForQuery)/.test(event) && !this.#bound;
    if (event === "errorMessage") this.#fail(args[0] as Error);
    else if (unbound && this.#settings.bindsChannel) this.#fail(new TlsError(UNBOUND));
    else {
      if (event === "authenticationOk") {
        this.#loggedIn = true;
        Reflect.deleteProperty(this.#connection, "emit");
      }
      this.#emit(event, ...args);
    }
    return true;
  }

  /** Only the newest socket speaks for the connection. */
  #watch(socket: Socket): void {
    const connection = this.#connection;
    socket.on("close", () => socket === connection.stream && this.#emit("end"));
    socket.on("error", (error) => {
      if (socket !== connection.stream) return;
      if (connection._ending && /^(ECONNRESET|EPIPE)$/.test(codeOf(error))) return;
      if (this.#loggedIn) this.#emit("error", error);
      else this.#fail(explain(error, socket));
    });
  }

  #fail(error: Error): void {
    const [otherWay, first, connection] = [this.#otherWay, this.#firstError, this.#connection];
    this.#otherWay = undefined;
    connection.stream.destroy();
    if (otherWay && !connection._ending && (error instanceof TlsError || codeOf(error).startsWith("28"))) {
      this.#firstError = error;
      connection.stream = new Socket();
      otherWay();
    } else {
      // That pg_hba.conf has no line for the second way says nothing of why the first failed.
      this.#emit("error", first && codeOf(error) === NO_HBA_ENTRY ? first : error);
    }
  }
}

const SSL_REQUEST = Buffer.from([0, 0, 0, 8, 4, 210, 22, 47]);

function startTls(socket: Socket, host: string, settings: TlsSettings): TLSSocket {
  const { secureContext, verifies } = credentials(settings);
  return connect({
    socket,
    host,
    secureContext,
    rejectUnauthorized: verifies,
    checkServerIdentity: settings.mode === "verify-full" ? checkServerIdentity : () => undefined,
    ALPNProtocols: ["postgresql"],
    ...(settings.sendsName && !isIP(host) && { servername: host }),
  });
}

/** Tells a refusal by either side from a fault of the network. */
function explain(error: Error & { code?: string; reason?: string }, socket: Socket): Error {
  if (error.code === "ERR_TLS_CERT_ALTNAME_INVALID")
    return new TlsError(`the server's certificate is for another host name: ${error.reason}`);
  if (error.code && error.code === String((socket as TLSSocket).authorizationError))
    return new TlsError(`the server's certificate is not trusted by sslrootcert: ${error.message}`);
  if (error.code?.startsWith("ERR_SSL_"))
    return new TlsError(`the TLS handshake failed: ${error.reason ?? error.message}`);
  return error;
}
