// The drain: stop accepting, tell clients to reconnect, and wait for the
// requests in flight. Loaded only when the app is about to stop.
'use strict';

const { subscribe } = require('node:diagnostics_channel');
const { clearInterval, setImmediate, setInterval, setTimeout } = require('node:timers');

/** @typedef {InstanceType<typeof import('./servers.js').Servers>} Servers */
/** @typedef {import('./servers.js').Session} Session */
/**
 * Node's HTTP server sets parser on the sockets that it reads, to null after
 * an upgrade, and _httpMessage while it owes a response.
 * @typedef {import('node:net').Socket & { parser?: object | null, _httpMessage?: any }} Socket
 */

const POLL_MS = 5;
/** A client that loses its first request does not try again, and that may be a few round trips away. */
const FIRST_REQUEST_MS = 2000;
const FOREVER_MS = 2 ** 31 - 1;

/** Handles, responses and sessions that have been dealt with. */
const handled = new WeakSet();
let subscribed = false;

/**
 * Resolves when no request is left, or after timeoutMs. It may be called again.
 * @param {Servers} servers
 * @param {number} timeoutMs
 * @param {number} idleMs How long a connection may stay quiet.
 * @param {() => boolean} passing Whether accepted connections are still on their way to another worker.
 * @returns {Promise<void>}
 */
function drain(servers, timeoutMs, idleMs, passing) {
  if (!subscribed) subscribe('http.server.request.start', (/** @type {any} */ { response }) => closeAfter(response));
  subscribed = true;

  const deadline = now() + timeoutMs;
  const isQuiet = quietFor(idleMs);
  return new Promise((resolve) => {
    /** @param {number} readUntil All that arrived before this time has been read. */
    const check = (readUntil) => {
      servers.sweep();
      servers.listening.forEach(stopAccepting);
      servers.sessions.forEach((session) => goAway(session, idleMs));
      let waiting = passing() || servers.sessions.size > 0;
      for (const socket of servers.sockets.values()) waiting = isWorthWaiting(socket, isQuiet, readUntil) || waiting;
      if (!waiting || now() >= deadline) return resolve();
      // The loop reads its sockets between a timer and an immediate, and may
      // block after that. So only the timer's time proves a connection quiet.
      setTimeout(() => setImmediate(check, now()), POLL_MS + servers.sockets.size / 100).unref();
    };
    check(now());
  });
}

function now() {
  return process.uptime() * 1000;
}

/**
 * Closes a server's socket behind its back. A stand-in keeps address() and
 * close() working, and the process alive until the app closes the server.
 * @param {any} server
 */
function stopAccepting(server) {
  const handle = server._handle;
  if (!handle || handled.has(handle)) return;
  const bound = server.address();
  const keepAlive = setInterval(() => {}, FOREVER_MS);
  if (handle.hasRef?.() === false) keepAlive.unref();
  server._handle = {
    close() {
      clearInterval(keepAlive);
      handle.close();
    },
    ref: () => keepAlive.ref(),
    unref: () => keepAlive.unref(),
    getsockname: handle.getsockname && ((/** @type {object} */ out) => (Object.assign(out, bound), 0)),
  };
  handled.add(server._handle);
  // The cluster module's own close would tell the daemon that the app has
  // given up the address.
  (Object.getPrototypeOf(handle).close ?? handle.close).call(handle);
}

/**
 * Makes a response the last on its connection, if its head has not gone out.
 * @param {any} response
 */
function closeAfter(response) {
  if (response.headersSent || handled.has(response)) return;
  handled.add(response);
  response.shouldKeepAlive = false;
  // A Connection header of the app's own, as proxies copy it, would win.
  const storeHeader = response._storeHeader;
  response._storeHeader = (/** @type {any[]} */ ...args) => {
    storeHeader.apply(response, args);
    response._header = response._header.replace(/\r\nconnection: keep-alive\r\n/i, '\r\nConnection: close\r\n');
    response._last = true;
  };
}

/**
 * Sends GOAWAY ahead of the next response, when the client is least likely to
 * have another request under way, or else once the session has been quiet.
 * @param {Session} session @param {number} idleMs
 */
function goAway(session, idleMs) {
  if (handled.has(session)) return;
  handled.add(session);
  session.prependOnceListener('stream', () => session.close());
  setTimeout(() => setImmediate(() => session.close()), idleMs).unref();
}

/**
 * Also closes an idle HTTP connection.
 * @param {Socket} socket @param {ReturnType<typeof quietFor>} isQuiet @param {number} readUntil
 */
function isWorthWaiting(socket, isQuiet, readUntil) {
  // A WebSocket has no last request to wait for.
  if (socket.parser === null || socket.destroyed || socket.writableFinished) return false;
  if (socket._httpMessage) closeAfter(socket._httpMessage);
  // Of another protocol only this much is known: a first question has no answer yet.
  const busy = socket.parser ? Boolean(socket._httpMessage) : socket.bytesRead > 0 && socket.bytesWritten === 0;
  if (!isQuiet(socket, busy, readUntil)) return true;
  if (socket.parser) socket.destroy();
  return false;
}

/**
 * Returns a test of whether a socket has done nothing for so long.
 * @param {number} idleMs
 */
function quietFor(idleMs) {
  /** @type {WeakMap<Socket, { bytes: number, since: number }>} */
  const seen = new WeakMap();
  return (/** @type {Socket} */ socket, /** @type {boolean} */ busy, /** @type {number} */ readUntil) => {
    const bytes = socket.bytesRead + socket.bytesWritten;
    const last = seen.get(socket);
    if (!busy && last?.bytes === bytes) {
      return readUntil - last.since >= Math.max(idleMs, socket.bytesWritten === 0 ? FIRST_REQUEST_MS : 0);
    }
    seen.set(socket, { bytes, since: now() });
    return false;
  };
}

module.exports = { drain };
