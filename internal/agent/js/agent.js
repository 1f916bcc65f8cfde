// pmgo preloads this file into Node apps. It never changes how the app crashes
// or exits, and nothing in it keeps a finished program alive.
'use strict';

const { setImmediate, setTimeout } = require('node:timers');

/**
 * @typedef {object} Options
 * @property {boolean} wrapper Loaded through NODE_OPTIONS, into every Node process of the app.
 * @property {boolean} sourceMaps
 * @property {boolean} waitReady
 * @property {boolean} job
 * @property {boolean} sticky
 */

/** How long a process behind a wrapper must live, without listening, to count as the app. */
const SETTLE_MS = 1000;

/** Programs that only start the app: by their command, or the package that it links to. */
const LAUNCHER = new RegExp(
  '/(npm|npx|pnpm|pnpx|yarn|yarnpkg|corepack|tsx|nest|nodemon|cross-env|cross-env-shell|dotenv|dotenvx|env-cmd' +
  '|concurrently|npm-run-all|run-s|run-p|turbo)(-cli|-[\\d.]+)?(\\.[cm]?js)?$|/node_modules/tsx/dist/cli\\.',
);

/** @param {Options} options @param {string} socketPath */
function start(options, socketPath) {
  blockOnOutput('stdout');
  blockOnOutput('stderr');
  if (options.wrapper && isLauncher(process.argv[1] ?? '')) return;
  if (options.sourceMaps) process.setSourceMapsEnabled(true);

  const link = new (require('./link.js').Link)(socketPath);
  const servers = new (require('./servers.js').Servers)();
  const hold = process.env.PMGO_HOLD ? new (require('./hold.js').Hold)(JSON.parse(process.env.PMGO_HOLD)) : undefined;
  const worker = !options.wrapper && isClusterWorker() ? new (require('./worker.js').ClusterWorker)(servers, options, hold) : undefined;
  if (hold) link.handlers.admit = link.onLost = () => hold.end();

  let reporting = false;
  const report = () => {
    if (reporting) return;
    reporting = true;
    link.connect();
    setImmediate(() => {
      require('./loop.js').watch((loop, heapBytes) => {
        link.beat({ loop, heap_bytes: heapBytes, connections: servers.connections() });
        worker?.beat();
      });
      if (process.env.PMGO_TRACE_BLOCKED === '1') require('./trace.js').start();
    });
  };

  servers.onNew = (server) => {
    hold?.cover(server);
    // Connecting now tells the daemon to wait for a beat, should the app go on loading.
    report();
  };
  servers.onListening = (address) => {
    hideFromChildren();
    link.state(`listening ${address}`, { type: 'listening', address, drains: true });
  };
  servers.onClosed = (address) => link.forget(`listening ${address}`);
  link.handlers.drain = (message) => {
    worker?.stopping();
    require('./drain.js')
      .drain(servers, message.timeout_ms ?? 0, message.idle_ms ?? 0, () => worker?.passing() ?? false)
      .then(() => link.send({ type: 'drained' }));
  };
  watchStopSignal((name) => link.state('signal', { type: 'stop_signal', name }));

  if (options.wrapper) {
    if (!process.send) require('./send.js').offer(link, options.waitReady, report);
    setTimeout(report, SETTLE_MS).unref();
  } else {
    hideFromChildren();
    report();
  }
}

function isClusterWorker() {
  // A worker has this listener, and asking first saves others from loading the module.
  return process.listenerCount('disconnect') > 0 && /** @type {any} */ (require('node:cluster')).isWorker;
}

/**
 * An app's own script may be called nest.js too, so the file must belong to a tool.
 * @param {string} script
 */
function isLauncher(script) {
  return LAUNCHER.test(script) && /\/(\.?bin|node_modules|\.yarn|corepack)\/|\/[^./]+$/.test(script);
}

/**
 * Node drops what it has buffered for a pipe at process.exit. The stream is
 * made on first use, so an app that never writes pays nothing.
 * @param {'stdout' | 'stderr'} name
 */
function blockOnOutput(name) {
  const original = Object.getOwnPropertyDescriptor(process, name);
  if (!original?.get || !original.configurable) return;
  let blocking = false;
  Object.defineProperty(process, name, {
    ...original,
    get() {
      const stream = original.get?.call(process);
      if (!blocking) stream._handle?.setBlocking?.(true);
      blocking = true;
      return stream;
    },
  });
}

/** Only the serving process reports, not what it starts. */
function hideFromChildren() {
  delete process.env.PMGO_AGENT;
  delete process.env.PMGO_HOLD;
  const at = process.execArgv.indexOf(__filename);
  if (at > 0) process.execArgv.splice(at - 1, 2);
  // The flag has to go as a whole: tools such as Next.js parse and rewrite the variable.
  const rest = process.env.NODE_OPTIONS?.replace(`--require "${__filename.replace(/["\\]/g, '\\$&')}"`, '').trim();
  if (rest) process.env.NODE_OPTIONS = rest;
  else delete process.env.NODE_OPTIONS;
}

/**
 * An app written for PM2 cleans up on SIGINT. Libraries register both signals,
 * so the app's choice is the one with more listeners.
 * @param {(signal: string) => void} changed
 */
function watchStopSignal(changed) {
  let chosen = 'SIGTERM';
  const choose = () => {
    const signal = process.listenerCount('SIGINT') > process.listenerCount('SIGTERM') ? 'SIGINT' : 'SIGTERM';
    if (signal !== chosen) changed((chosen = signal));
  };
  for (const event of ['newListener', 'removeListener']) {
    process.on(event, (name) => {
      if (name === 'SIGINT' || name === 'SIGTERM') process.nextTick(choose);
    });
  }
}

// Worker threads inherit preloads. They cannot chdir, and asking that is
// cheaper than loading worker_threads.
const { PMGO_AGENT, PMGO_AGENT_SOCKET } = process.env;
if (PMGO_AGENT && PMGO_AGENT_SOCKET && !('disabled' in process.chdir)) start(JSON.parse(PMGO_AGENT), PMGO_AGENT_SOCKET);
