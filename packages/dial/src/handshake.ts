import { isIP, type Socket } from "node:net";
import { checkServerIdentity, connect, type TLSSocket } from "node:tls";
import { credentials } from "./credentials.ts";
import { TlsError, type TlsSettings } from "./settings.ts";

export const SSL_REQUEST = Buffer.from([0, 0, 0, 8, 4, 210, 22, 47]);

export function startTls(socket: Socket, host: string, settings: TlsSettings): TLSSocket {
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
export function explain(error: Error & { code?: string; reason?: string }, socket: Socket): Error {
  if (error.code === "ERR_TLS_CERT_ALTNAME_INVALID")
    return new TlsError(`the server's certificate is for another host name: ${error.reason}`);
  if (error.code && error.code === String((socket as TLSSocket).authorizationError))
    return new TlsError(`the server's certificate is not trusted by sslrootcert: ${error.message}`);
  if (error.code?.startsWith("ERR_SSL_"))
    return new TlsError(`the TLS handshake failed: ${error.reason ?? error.message}`);
  return error;
}
