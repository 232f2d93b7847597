// @ts-check
// Sends Node's TLS connections through the run's proxy: `fetch` and `https` ignore HTTPS_PROXY before Node 22.21.
// This grants nothing. The sandbox has no other way out, and TLS is still verified from end to end.
"use strict";

const net = require("node:net");
const { Duplex } = require("node:stream");
const tls = require("node:tls");

const proxy = new URL(process.env.HTTPS_PROXY ?? "");
const credentials = Buffer.from(`${proxy.username}:${proxy.password}`).toString("base64");
const connectDirectly = tls.connect;

/**
 * A stream to `target`, which holds back what is written until the proxy has agreed.
 * @param {string} target
 * @returns {[Duplex, net.Socket]} the stream, and the socket that carries it
 */
function tunnel(target) {
  const socket = net.connect({ host: proxy.hostname, port: Number(proxy.port), noDelay: true });
  const stream = new Duplex({
    read: () => void socket.resume(),
    write: (chunk, _encoding, done) => void socket.write(chunk, done),
    final: (done) => void socket.end(done),
    destroy(error, done) {
      socket.destroy();
      done(error);
    },
  });
  stream.cork();
  socket.write(`CONNECT ${target} HTTP/1.1\r\nHost: ${target}\r\nProxy-Authorization: Basic ${credentials}\r\n\r\n`);
  let answer = "";
  // The client speaks first in TLS, so nothing follows the proxy's answer.
  socket.on("data", function onAnswer(chunk) {
    answer += chunk.toString("latin1");
    if (!answer.includes("\r\n\r\n")) return;
    socket.off("data", onAnswer);
    if (!/^HTTP\/1\.[01] 200/.test(answer)) {
      stream.destroy(new Error(`the sandbox's proxy refused ${target}: ${answer.split("\r\n")[0]}`));
      return;
    }
    socket.on("data", (data) => stream.push(data) || socket.pause());
    stream.uncork();
  });
  socket.on("end", () => stream.push(null));
  socket.on("error", (error) => stream.destroy(error));
  return [stream, socket];
}

/**
 * `tls.connect`, in its forms `(options, listener)` and `(port, host, options, listener)`.
 * @param {...unknown} given
 * @returns {tls.TLSSocket}
 */
function connect(...given) {
  /** @type {tls.ConnectionOptions} */
  const options = Object.assign(
    { port: given.find((value) => typeof value === "number"), host: given.find((value) => typeof value === "string") },
    given.find((value) => typeof value === "object"),
  );
  const host = options.host ?? "localhost";
  if (options.socket || !options.port || host === "localhost" || net.isIP(host)) {
    return Reflect.apply(connectDirectly, tls, given);
  }
  const [stream, socket] = tunnel(`${host}:${options.port}`);
  const secure = connectDirectly({ ...options, path: undefined, servername: options.servername || host, socket: stream });
  // An idle connection that is kept alive must not keep the script running.
  secure.ref = () => (socket.ref(), secure);
  secure.unref = () => (socket.unref(), secure);
  const listener = given.find((value) => typeof value === "function");
  return listener ? secure.once("secureConnect", () => listener.call(secure)) : secure;
}

tls.connect = connect;
require("node:module").syncBuiltinESMExports();
