// A release on trial leaves clients to the old workers until the daemon admits
// it. The shared socket listens already, so all it takes is to put off Node's
// own listen call, which is what starts accepting.
'use strict';

const { clearTimeout, setTimeout } = require('node:timers');
const { spell } = require('./servers.js');

/** Ends the hold if the daemon hangs. One that dies ends it at once. */
const LONGEST_MS = 60_000;
/** The kernel takes this for its maximum. Less would shorten the queue for all workers. */
const BACKLOG = 2 ** 31 - 1;

class Hold {
  active = true;
  onEnd = () => {};

  #addresses;
  /** @type {(() => void)[]} */
  #undo = [];

  /** @param {string[]} addresses Those that the old workers serve. */
  constructor(addresses) {
    this.#addresses = addresses;
  }

  /**
   * Node sets a server's handle and listens on it in one go, so only a setter gets in between.
   * @param {any} server
   */
  cover(server) {
    if (!this.active) return;
    let handle = server._handle;
    Object.defineProperty(server, '_handle', {
      get: () => handle,
      set: (next) => {
        handle = next;
        if (handle?.listen) this.#putOff(server, handle);
      },
    });
    this.#undo.push(() => Object.defineProperty(server, '_handle', { value: handle, writable: true }));
  }

  end() {
    if (!this.active) return;
    this.active = false;
    for (const undo of this.#undo.splice(0)) undo();
    this.onEnd();
  }

  /** @param {any} server @param {any} handle */
  #putOff(server, handle) {
    const listen = handle.listen.bind(handle);
    handle.listen = (/** @type {number} */ backlog) => {
      if (!this.active || !this.#isHeld(server)) return listen(backlog);
      // It also keeps the process alive, as the handle would.
      const timer = setTimeout(() => this.end(), LONGEST_MS);
      server.once('close', () => clearTimeout(timer));
      this.#undo.push(() => {
        clearTimeout(timer);
        listen(BACKLOG); // Harmless if it has been closed since.
      });
      return 0;
    };
  }

  /** @param {import('node:net').Server} server */
  #isHeld(server) {
    try {
      return this.#addresses.includes(spell(server.address()));
    } catch {
      return false; // The bind has failed, and listen is about to say so.
    }
  }
}

module.exports = { Hold };
