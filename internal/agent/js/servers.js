// Keeps track of the app's servers and their connections. Nothing here runs
// per request.
'use strict';

const net = require('node:net');
const { resolve } = require('node:path');
const { setImmediate } = require('node:timers');

/** @typedef {import('node:http2').ServerHttp2Session} Session */

const FIRST_SWEEP = 64;

class Servers {
  /** @type {Set<net.Server>} */
  listening = new Set();
  /** Each accepted socket, with the one that the app talks to: they differ under TLS. @type {Map<net.Socket, net.Socket>} */
  sockets = new Map();
  /** @type {Set<Session>} */
  sessions = new Set();

  /** Called before a server first listens. @type {(server: net.Server) => void} */
  onNew = () => {};
  /** Called before a server's first connection. @type {(server: net.Server) => void} */
  onServer = () => {};
  /** @type {(address: string) => void} */
  onListening = () => {};
  /** @type {(address: string) => void} */
  onClosed = () => {};

  #sweepAt = FIRST_SWEEP;

  constructor() {
    const seen = new WeakSet();
    const track = this.#track.bind(this);
    const original = net.Server.prototype.listen;
    /** @this {net.Server} @param {any} args */
    net.Server.prototype.listen = function listen(...args) {
      if (!seen.has(this)) track(this);
      seen.add(this);
      return original.apply(this, args);
    };
  }

  connections() {
    return this.sockets.size;
  }

  /** Forgets the sockets that the app has sent to a child process: those never close. */
  sweep() {
    for (const socket of this.sockets.keys()) {
      if (!(/** @type {any} */ (socket)._handle)) this.sockets.delete(socket);
    }
    this.#sweepAt = FIRST_SWEEP + 2 * this.sockets.size;
  }

  /** @param {net.Server} server */
  #track(server) {
    this.onNew(server);
    const { sockets, sessions } = this;
    /** @this {net.Socket} */
    function forget() {
      sockets.delete(this);
    }
    server.prependListener('connection', (socket) => {
      // Apps emit these events themselves too, with whatever they like.
      if (!(socket instanceof net.Socket)) return;
      sockets.set(socket, socket);
      socket.on('close', forget);
      if (sockets.size > this.#sweepAt) this.sweep();
    });
    server.prependListener('secureConnection', (socket) => {
      if (sockets.has(socket?._parent)) sockets.set(socket._parent, socket);
    });
    server.prependListener('session', (session) => {
      if (!session?.goaway) return;
      sessions.add(session);
      session.on('close', () => sessions.delete(session));
    });
    server.prependListener('listening', () => this.#announce(server));
  }

  /** @param {net.Server} server */
  #announce(server) {
    const address = spell(server.address());
    this.listening.add(server);
    this.onServer(server);
    server.once('close', () => {
      if (server.listening) return;
      this.listening.delete(server);
      this.onClosed(address);
    });
    // A server that closes at once only looked for a free port.
    setImmediate(() => server.listening && this.onListening(address));
  }
}

/**
 * Spells an address as the daemon does.
 * @param {ReturnType<net.Server['address']>} bound
 */
function spell(bound) {
  if (!bound) return '';
  if (typeof bound === 'string') return bound.startsWith('\0') ? `@${bound.slice(1)}` : resolve(bound);
  if (bound.address === '::' || bound.address === '0.0.0.0') return `:${bound.port}`;
  return bound.family === 'IPv6' ? `[${bound.address}]:${bound.port}` : `${bound.address}:${bound.port}`;
}

module.exports = { Servers, spell };
