// The twin of the interpreter in order_test.go: programs in, their traces out.
'use strict';

const fs = require('node:fs');

const owners = new WeakMap();
const code = (reason) => (typeof reason === 'number' ? reason : -1);
process.on('unhandledRejection', (reason, promise) => owners.get(promise).push(`unhandled ${code(reason)}`));
process.on('rejectionHandled', () => {});

function interpret(stages, trace) {
  const promises = [Promise.resolve(0)];
  const deferred = [];
  let left;

  const pick = (list, back) => list[list.length - 1 - (back % list.length)];
  const cleared = () => trace.push('cleared');

  function nextStage() {
    const next = stages.shift();
    if (!next) return;
    left = next.callbacks;
    run(next.ops);
  }

  function run(ops) {
    for (const op of ops ?? []) {
      if (schedule(op)) continue;
      const made = promise(op);
      owners.set(made, trace);
      promises.push(made);
    }
  }

  function enter(op, ...values) {
    trace.push([op.kind, op.id, ...values].join(' '));
    run(op.body);
  }

  function result(op, value) {
    if (op.fails) throw op.id;
    return value + op.id;
  }

  function schedule(op) {
    let cancel = () => {};
    const callback = () => {
      cancel();
      enter(op);
      if (--left === 0) nextStage();
    };
    const withVictim = (set, clear) => {
      set(callback);
      if (op.fails) cancel = clear.bind(null, set(cleared));
    };
    switch (op.kind) {
      case 'log': enter(op); break;
      case 'tick': process.nextTick(() => enter(op)); break;
      case 'microtask': queueMicrotask(() => enter(op)); break;
      case 'immediate': withVictim(setImmediate, clearImmediate); break;
      case 'timeout': withVictim(setTimeout, clearTimeout); break;
      case 'read': fs.readFile(__filename, callback); break;
      case 'settle': pick(deferred, op.a)?.[op.fails ? 'reject' : 'resolve'](op.id); break;
      case 'interval': {
        const interval = setInterval(() => {
          if (--op.a < 0) clearInterval(interval);
          callback();
          op.body = null;
        }, 1);
        break;
      }
      default: return false;
    }
    return true;
  }

  function promise(op) {
    let source = pick(promises, op.a);
    const react = (value) => (enter(op, value), result(op, value));
    switch (op.kind) {
      case 'promise': return Promise.resolve().then(() => (enter(op), 0));
      case 'deferred': return new Promise((resolve, reject) => deferred.push({ resolve, reject }));
      case 'settled': return op.fails ? Promise.reject(op.id) : Promise.resolve(op.id);
      case 'then': return source.then(react);
      case 'chain': return source.then((value) => (enter(op, value), pick(promises, op.b)));
      case 'catch': return source.catch((reason) => react(code(reason)));
      case 'finally': return source.finally(() => enter(op));
      case 'race': return Promise.race([source, pick(promises, op.b)]);
      case 'all': return Promise.all([source, pick(promises, op.b)]).then(([a, b]) => react(2 * a + b));
      case 'ladder':
        for (let rung = 0; rung < op.b * op.b; rung++) {
          promises.push(source);
          source = source.then((value) => (rung === op.b * op.b - op.a - 2 ? react(value) : value + 1));
        }
        return source;
    }
    throw new Error(`unknown op ${op.kind}`);
  }

  nextStage();
}

// The programs share the process, but each starts in a callback of its own,
// and none can change the order of another's events.
const traces = JSON.parse(fs.readFileSync(0, 'utf8')).map((stages) => {
  const trace = [];
  setImmediate(interpret, stages, trace);
  return trace;
});
process.once('beforeExit', () => console.log(JSON.stringify(traces)));
