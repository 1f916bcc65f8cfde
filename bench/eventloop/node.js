// The twins of workloads.go. Reads "name<TAB>operations" lines, and answers
// each with the wall and processor time of one operation in nanoseconds.
'use strict';

const { createInterface } = require('node:readline');
const { Worker } = require('node:worker_threads');

const immediates = (width) => (n, finish) => {
  let done = 0;
  const step = () => {
    if (++done + width <= n) setImmediate(step);
    else if (done === n) finish(0);
  };
  for (let i = 0; i < width; i++) setImmediate(step);
};

function timersFired(n, finish) {
  const before = performance.eventLoopUtilization();
  let done = 0;
  const fire = () => {
    if (++done === n) finish(performance.eventLoopUtilization(before).idle);
  };
  for (let i = 0; i < n; i++) setTimeout(fire, 50 + (i % 50));
}

function timersCleared(n, finish) {
  const pending = new Array(100_000);
  const nothing = () => {};
  for (let done = 0; done < n; done += pending.length) {
    for (let i = 0; i < pending.length; i++) pending[i] = setTimeout(nothing, 1000 + (i % 50));
    for (const timer of pending) clearTimeout(timer);
  }
  finish(0);
}

const promiseChains = (length) => (n, finish) => {
  const increment = (value) => value + 1;
  const chain = (value) => {
    if (value === n) return finish(0);
    let promise = Promise.resolve(value);
    for (let i = 0; i < length; i++) promise = promise.then(increment);
    promise.then(chain);
  };
  chain(0);
};

// Started once, so that Node is not charged for booting a thread.
const echo = new Worker(
  `const { parentPort } = require('node:worker_threads');
   parentPort.on('message', (value) => parentPort.postMessage(value));`,
  { eval: true, execArgv: [] },
);

const workerMessages = (inFlight) => (n, finish) => {
  let done = 0;
  echo.removeAllListeners('message').on('message', (value) => {
    if (++done === n) finish(0);
    else if (done + inFlight <= n) echo.postMessage(value + 1);
  });
  for (let i = 0; i < inFlight; i++) echo.postMessage(i);
};

const workloads = {
  'immediates, 1,000 a turn': immediates(1000),
  'immediates, 1 a turn': immediates(1),
  'timers, 100,000 set and fired': timersFired,
  'timers, 100,000 set and cleared': timersCleared,
  'promise chains of 4': promiseChains(4),
  'promise chains of 20': promiseChains(20),
  'promise chains of 20, changing type': promiseChains(20),
  'promise chains of 1,000': promiseChains(1000),
  'promise chains of 100,000': promiseChains(100_000),
  'worker round trips, 1 in flight': workerMessages(1),
  'worker round trips, 1,000 in flight': workerMessages(1000),
};

createInterface({ input: process.stdin })
  .on('line', (line) => {
    const [name, count] = line.split('\t');
    const n = Number(count);
    const used = process.cpuUsage();
    const start = performance.now();
    workloads[name](n, (waitedMs) => {
      const wallMs = performance.now() - start - waitedMs;
      const { user, system } = process.cpuUsage(used);
      console.log(`${(wallMs * 1e6) / n} ${((user + system) * 1e3) / n}`);
    });
  })
  .on('close', () => process.exit());
console.log(process.version);
