// The connection to the daemon: one JSON object a line. See docs/agent-protocol.md.
'use strict';

const net = require('node:net');
const { setTimeout } = require('node:timers');

/** @typedef {{ type: string, [field: string]: any }} Message */

const FIRST_RETRY_MS = 5;
const LAST_RETRY_MS = 1000;
/** An unfinished write keeps a process alive, so a daemon that stopped reading is hung up on. */
const MAX_STUCK_BEATS = 4;

class Link {
  /** What to do with each type of message. @type {Record<string, (message: Message) => void>} */
  handlers = Object.create(null);
  /** Called when the daemon goes away, or is not there. */
  onLost = () => {};

  #path;
  /** @type {net.Socket | undefined} */
  #socket;
  #retryMs = FIRST_RETRY_MS;
  #stuckBeats = 0;
  /** What every new daemon has to be told. @type {Map<string, Message>} */
  #states = new Map([['hello', { type: 'hello', runtime: 'node', version: process.versions.node }]]);

  /** @param {string} path */
  constructor(path) {
    this.#path = path;
  }

  /** Connects, and again whenever the daemon goes away. */
  connect() {
    const socket = (this.#socket = net.connect(this.#path).unref());
    socket.once('connect', () => this.#read(socket));
    socket.on('error', () => {});
    socket.on('close', () => {
      this.#socket = undefined;
      this.onLost();
      setTimeout(() => this.connect(), this.#retryMs).unref();
      this.#retryMs = Math.min(2 * this.#retryMs, LAST_RETRY_MS);
    });
    for (const message of this.#states.values()) this.send(message);
  }

  /** Sends a message if a daemon is there. @param {Message} message */
  send(message) {
    if (this.#socket?.writable) this.#socket.write(JSON.stringify(message) + '\n');
  }

  /** Sends a message now and after each reconnect. @param {string} key @param {Message} message */
  state(key, message) {
    this.#states.set(key, message);
    this.send(message);
  }

  /** @param {string} key */
  forget(key) {
    this.#states.delete(key);
  }

  /** @param {object} figures */
  beat(figures) {
    const socket = this.#socket;
    if (!socket) return;
    if (socket.connecting || socket.writableLength === 0) {
      // A connection that lasts from one beat to the next is a good one.
      if (!socket.connecting) this.#retryMs = FIRST_RETRY_MS;
      this.#stuckBeats = 0;
      this.send({ type: 'beat', ...figures });
    } else if (++this.#stuckBeats >= MAX_STUCK_BEATS) {
      socket.destroy();
    }
  }

  /** @param {net.Socket} socket */
  #read(socket) {
    let partial = '';
    socket.setEncoding('utf8').on('data', (text) => {
      const lines = (partial + text).split('\n');
      partial = lines.pop() ?? '';
      for (const line of lines) {
        let message;
        try {
          message = JSON.parse(line);
        } catch {
          continue;
        }
        this.handlers[message?.type]?.(message);
      }
    });
  }
}

module.exports = { Link };
