// trace_blocked: a thread watches the main loop, and when it is stuck asks the
// inspector for its stack. No port is opened.
'use strict';

const { writeSync } = require('node:fs');
const { setInterval } = require('node:timers');
const { Worker, workerData } = require('node:worker_threads');

const PULSE_MS = 100;
const BLOCKED_MS = 1000;
const FRAMES = 30;

/** Evaluated on top of the stuck code, so its stack is the one wanted, with source maps applied. */
const STACK = `(() => {
  const limit = Error.stackTraceLimit;
  try {
    Error.stackTraceLimit = ${FRAMES};
    return new Error().stack;
  } finally {
    Error.stackTraceLimit = limit;
  }
})()
//# sourceURL=pmgo-trace`;

/** Runs on the main thread. */
function start() {
  const pulse = new Int32Array(new SharedArrayBuffer(4));
  setInterval(() => Atomics.add(pulse, 0, 1), PULSE_MS).unref();
  try {
    new Worker(`${__dirname}/trace.js`, { workerData: pulse, execArgv: [], env: {} }).on('error', complain).unref();
  } catch (error) {
    complain(error);
  }
}

/** @param {unknown} error */
function complain(error) {
  process.stderr.write(`pmgo: cannot trace a blocked event loop: ${error}\n`);
}

/** Runs on the watching thread. @param {Int32Array} pulse */
function watch(pulse) {
  const { Session } = require('node:inspector');
  let last = 0;
  let missed = 0;
  setInterval(() => {
    const current = Atomics.load(pulse, 0);
    missed = current === last ? missed + 1 : 0;
    last = current;
    if (missed * PULSE_MS !== BLOCKED_MS) return;

    // Connected only for the moment: Node waits at exit for an open session.
    const session = new Session();
    session.connectToMainThread();
    session.post('Runtime.evaluate', { expression: STACK, silent: true }, (error, answer) => {
      session.disconnect();
      if (!error) print(String(answer.result.value));
    });
  }, PULSE_MS);
}

/** @param {string} stack */
function print(stack) {
  const frames = stack.split('\n').filter((line) => /^\s+at /.test(line) && !line.includes('pmgo-trace'));
  // Native code, such as execSync, cannot be interrupted, and may have returned to the loop since.
  const where = frames.length > 0 ? frames.join('\n') : '    in native code';
  writeSync(2, `pmgo: event loop blocked for over ${BLOCKED_MS / 1000}s\n${where}\n`);
}

if (require.main === module) watch(workerData);

module.exports = { start };
