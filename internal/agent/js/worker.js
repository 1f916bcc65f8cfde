// What the agent does in a cluster worker, whose primary is the daemon.
//
// Workers accept from a shared socket, which spreads long-lived connections
// badly. So a worker that holds its share passes new ones to the daemon, which
// finds them a better home. The other end of this is package nodeipc.
'use strict';

const { clearInterval, clearTimeout, setImmediate, setInterval, setTimeout } = require('node:timers');

/** @typedef {{ close(): void, onconnection(status: number, client?: Handle): void }} Handle */
/** @typedef {{ key: string, client: Handle }} Connection */

/** Node keeps messages whose cmd starts with NODE_ away from the app. */
const CMD = 'NODE_PMGO';
/** How long connections wait for a silent daemon. Keeping one may break a sticky session. */
const PATIENCE_MS = 100;
const STICKY_PATIENCE_MS = 2000;
const STOP_SIGNALS = new Set(['SIGTERM', 'SIGINT', 'SIGQUIT']);

/** The most that a worker keeps when the mean is this. @param {number} mean */
function shareOf(mean) {
  return Math.floor((mean * 9) / 8) + 8;
}

class ClusterWorker {
  #servers;
  #sticky;
  #hold;
  /** The app may replace process.send. @type {Function} */
  #send = /** @type {Function} */ (process.send).bind(process);

  /** The daemon's name for each shared socket. @type {WeakMap<Handle, string>} */
  #keys = new WeakMap();
  /** Gives a connection to the app's server. @type {Map<string, (client: Handle) => void>} */
  #serve = new Map();
  /** Connections meant for this very worker. @type {WeakSet<Handle>} */
  #probes = new WeakSet();

  /** With no other worker there is nobody to pass to. */
  #alone;
  #share = shareOf(0);
  #stopping = false;

  /** @type {Connection[]} */
  #queue = [];
  /** The one connection that the daemon is deciding about. @type {Connection | undefined} */
  #offered;
  #offers = 0;
  #daemonSilent = false;
  /** @type {NodeJS.Timeout | undefined} */
  #patience;
  /** The last offer taken from each other worker: a new daemon may repeat it. @type {Map<string, number>} */
  #taken = new Map();

  /**
   * @param {InstanceType<typeof import('./servers.js').Servers>} servers
   * @param {{ job: boolean, sticky: boolean }} options
   * @param {InstanceType<typeof import('./hold.js').Hold>} [hold]
   */
  constructor(servers, options, hold) {
    this.#servers = servers;
    this.#hold = hold;
    if (hold) hold.onEnd = () => this.#tell({ act: 'pong' });
    this.#sticky = options.sticky;
    this.#alone = !options.sticky;
    servers.onServer = (/** @type {any} */ server) => this.#intercept(server._handle);
    /** @type {NodeJS.EventEmitter} */ (process).prependListener('internalMessage', this.#receive.bind(this));
    onStopRequest(() => this.stopping());
    steerListen();
    if (options.job) letJobEnd();
  }

  /** The app is about to stop, so the channel must not hold it up. */
  stopping() {
    this.#stopping = true;
    process.channel?.unref();
  }

  /** Whether accepted connections are still without a home. */
  passing() {
    return this.#offered !== undefined;
  }

  /** A share from busier times must not let this worker take a whole new wave. */
  beat() {
    this.#share = Math.min(this.#share, shareOf(this.#servers.connections()));
  }

  /** @param {Handle} listener */
  #intercept(listener) {
    const key = this.#keys.get(listener);
    if (key === undefined) return;
    const accept = listener.onconnection.bind(listener);
    this.#serve.set(key, (client) => accept(0, client));
    listener.onconnection = (status, client) => {
      if (!client || this.#keeps() || this.#probes.has(client)) return accept(status, client);
      this.#queue.push({ key, client });
      this.#advance();
    };
  }

  #keeps() {
    if (this.#alone || this.#daemonSilent || !process.connected) return true;
    return !this.#sticky && this.#servers.connections() < this.#share;
  }

  /** @param {Connection} connection */
  #keep({ key, client }) {
    const serve = this.#serve.get(key);
    if (serve) serve(client);
    else client.close();
  }

  #advance() {
    while (this.#queue.length > 0 && (this.#keeps() || !this.#offered)) {
      const connection = /** @type {Connection} */ (this.#queue.shift());
      if (this.#keeps()) this.#keep(connection);
      else this.#offer(connection);
    }
  }

  /** @param {Connection} connection */
  #offer(connection) {
    this.#offered = connection;
    const id = ++this.#offers;
    this.#tell({ act: 'offer', id, key: connection.key }, connection.client);
    // Node holds back all messages until a handle is acknowledged, and crashes
    // on a second acknowledgement. A daemon that is killed cannot promise
    // exactly one, so it sends none and the agent does.
    const channel = /** @type {any} */ (process);
    if (channel._handleQueue) channel.emit('internalMessage', { cmd: 'NODE_HANDLE_ACK' });

    const giveUp = () => {
      if (!this.#offered || id !== this.#offers) return;
      this.#daemonSilent = true;
      this.#advance();
    };
    // By way of an immediate, to read an answer that came while the loop was busy.
    this.#patience = setTimeout(() => setImmediate(giveUp), this.#sticky ? STICKY_PATIENCE_MS : PATIENCE_MS);
  }

  /** @param {object} message @param {Handle} [handle] */
  #tell(message, handle) {
    const state = { count: this.#servers.connections(), stopping: this.#stopping, holding: this.#hold?.active };
    this.#send({ cmd: CMD, ...message, ...state }, handle, () => {});
  }

  /** @param {any} message @param {Handle} [handle] */
  #receive(message, handle) {
    if (message.cmd === 'NODE_CLUSTER' && handle) {
      if (message.act === 'newconn') this.#probes.add(handle);
      else this.#keys.set(handle, message.key);
    } else if (message.cmd !== CMD) {
      return;
    } else if (message.act === 'ping') {
      this.#alone = false;
      this.#tell({ act: 'pong', ack: message.seq });
    } else if (message.act === 'take' && handle) {
      if (message.id <= (this.#taken.get(message.from) ?? 0)) return handle.close();
      this.#taken.set(message.from, message.id);
      this.#keep({ key: message.key, client: handle });
    } else if (message.act === 'verdict' && this.#offered && message.id === this.#offers) {
      this.#settle(this.#offered, message);
    }
  }

  /** @param {Connection} connection @param {{ passed?: boolean, alone?: boolean, mean?: number }} verdict */
  #settle(connection, verdict) {
    clearTimeout(this.#patience);
    this.#offered = undefined;
    this.#daemonSilent = false;
    this.#alone = verdict.alone ?? false;
    this.#share = shareOf(verdict.mean ?? 0);
    if (verdict.passed) connection.client.close();
    else this.#keep(connection);
    this.#advance();
  }
}

/**
 * Calls back when the app hears that it should stop. A signal listener of the
 * agent's own would keep the signal from ending an app that has none.
 * @param {() => void} callback
 */
function onStopRequest(callback) {
  const emitter = /** @type {NodeJS.EventEmitter} */ (process);
  const original = emitter.emit;
  emitter.emit = function emit(name, ...args) {
    if (name === 'message' ? args[0] === 'shutdown' : STOP_SIGNALS.has(/** @type {string} */ (name))) callback();
    return original.call(this, name, ...args);
  };
}

/** Corrects Node's choice of which sockets come from the primary. */
function steerListen() {
  const cluster = /** @type {any} */ (require('node:cluster'));
  const { prototype } = require('node:net').Server;
  const original = prototype.listen;
  /** @param {any} args */
  prototype.listen = function listen(...args) {
    // A socket of the worker's own would drop its queue in a reload.
    if (args[0]?.reusePort && args[0].port && !args[0].exclusive) args[0] = { ...args[0], reusePort: false };
    // Sockets under listen: are in the worker already.
    const { isPrimary } = cluster;
    cluster.isPrimary ||= typeof args[0]?.fd === 'number';
    try {
      return original.apply(this, args);
    } finally {
      cluster.isPrimary = isPrimary;
    }
  };
}

/** Node keeps a worker alive for its channel. A job needs that only while it waits for a socket. */
function letJobEnd() {
  process.channel?.unref();
  const cluster = /** @type {any} */ (require('node:cluster'));
  const getServer = cluster._getServer;
  cluster._getServer = (/** @type {object} */ server, /** @type {object} */ query, /** @type {Function} */ done) => {
    const keepAlive = setInterval(() => {}, 60_000);
    getServer(server, query, (/** @type {any[]} */ ...answer) => {
      clearInterval(keepAlive);
      done(...answer);
    });
  };
}

module.exports = { ClusterWorker };
