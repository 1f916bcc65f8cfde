// A process.send for an app behind a wrapper such as npm, which has kept the
// real channel for itself.
'use strict';

const { dirname } = require('node:path');

/** @typedef {InstanceType<typeof import('./link.js').Link>} Link */

/** Libraries that report through process.send, and stay silent without it. */
const REPORTERS = ['@pm2/io', 'tx2'];

/**
 * Programs take process.send to mean that they have a parent to talk to, so
 * only those that need it get one.
 * @param {Link} link @param {boolean} waitReady @param {() => void} connect
 */
function offer(link, waitReady, connect) {
  if (!waitReady && !REPORTERS.some(isInstalled)) return;

  /** The ids of the triggers that each action has yet to answer. @type {Map<string, number[]>} */
  const unanswered = new Map();
  link.handlers.trigger = ({ id, name, param }) => {
    unanswered.get(name)?.push(id);
    /** @type {NodeJS.EventEmitter} */ (process).emit('message', param ? { msg: name, opts: param } : name);
  };

  process.connected = true;
  process.send = (/** @type {any} */ message, /** @type {any[]} */ ...rest) => {
    const data = message?.data;
    if (message === 'ready') {
      link.state('ready', { type: 'ready' });
      connect();
    } else if (message?.type === 'axm:monitor') {
      link.send({ type: 'metrics', metrics: data });
    } else if (message?.type === 'axm:action') {
      unanswered.set(data?.action_name, []);
      link.state(`action ${data?.action_name}`, { type: 'action', name: data?.action_name });
    } else if (message?.type === 'axm:reply') {
      link.send({ type: 'reply', id: unanswered.get(data?.action_name)?.shift(), name: data?.action_name, value: data?.return });
    }
    const callback = rest.at(-1);
    if (typeof callback === 'function') process.nextTick(callback, null);
    return true;
  };
}

/** @param {string} name */
function isInstalled(name) {
  try {
    require.resolve(name, { paths: [dirname(process.argv[1] ?? '.'), process.cwd()] });
    return true;
  } catch {
    return false;
  }
}

module.exports = { offer };
