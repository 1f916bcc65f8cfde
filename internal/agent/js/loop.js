// Measures event-loop delay: how long an event that arrives at a random moment
// waits for the loop.
//
// Node's monitorEventLoopDelay wakes an idle process fifty times a second and
// adds its own resolution to each reading. Here a timer runs only while the
// loop has work. An idle loop holds an unreferenced immediate instead, which
// wakes nobody but runs as soon as something else does.
'use strict';

const { clearImmediate, clearTimeout, setImmediate, setTimeout } = require('node:timers');

/** @typedef {{ p50_ms: number, p99_ms: number, max_ms: number, utilization: number }} Summary */

const BEAT_MS = 500;
const WINDOW_MS = 10_000;
const SLOT_MS = 20;
const SLOTS = WINDOW_MS / SLOT_MS;
/** A loop that worked less than this since the last reading counts as idle. */
const IDLE_MS = 1;
/** Timers count whole milliseconds, so they can fire this much too soon. */
const EARLY_MS = 3;
/** Figures are worked out anew after this much work, or this much time. */
const SUM_AFTER_WORK_MS = 3;
const SUM_AFTER_MS = 2000;

/** The delay in each slot of time over the last WINDOW_MS. */
class DelayWindow {
  #delays = new Float32Array(SLOTS);
  #first;
  #last;

  /** @param {number} now */
  constructor(now) {
    this.#first = this.#last = Math.floor(now / SLOT_MS);
  }

  /**
   * Records a wait that has just ended. Events that arrived during it waited
   * too, each slot's a little less. The longest is kept for longest.
   * @param {number} now @param {number} delay
   */
  record(now, delay) {
    const slot = Math.floor(now / SLOT_MS);
    for (let back = 0; back < Math.min(slot - this.#last, SLOTS); back++) {
      this.#delays[(slot - back) % SLOTS] = Math.max(0, delay - back * SLOT_MS);
    }
    if (slot === this.#last) this.#delays[slot % SLOTS] = Math.max(this.#delays[slot % SLOTS], delay);
    this.#last = slot;
  }

  percentiles() {
    // Slots from before the start hold zero, and sort to the front.
    const used = Math.min(this.#last - this.#first + 1, SLOTS);
    const sorted = this.#delays.slice().sort();
    const at = (/** @type {number} */ share) => round(sorted[SLOTS - used + Math.ceil(share * used) - 1]);
    return { p50_ms: at(0.5), p99_ms: at(0.99), max_ms: at(1) };
  }
}

/** @param {number} value */
function round(value) {
  return Math.round(value * 1000) / 1000;
}

/**
 * Calls back now and on every beat, from the loop itself.
 * @param {(loop: Summary, heapBytes: number) => void} report
 */
function watch(report) {
  const { performance } = require('node:perf_hooks');
  const clock = performance.now.bind(performance);
  const wallClock = Date.now;
  const timing = performance.nodeTiming;

  let now = clock();
  let worked = now - timing.idleTime;
  const delays = new DelayWindow(now);
  /** The readings at recent beats. */
  const beats = [{ now, worked }];
  let summed = { now: -Infinity, worked, loop: { ...delays.percentiles(), utilization: 0 }, heap_bytes: 0 };
  /** When the timer should fire. */
  let due = 0;
  let nextBeat = 0;
  /** @type {NodeJS.Timeout | undefined} */
  let timer;
  /** @type {NodeJS.Immediate | undefined} */
  let tripwire;

  /** Takes a reading, and returns how long the loop worked since the last one. */
  function read() {
    const before = worked;
    now = clock();
    worked = now - timing.idleTime;
    const work = worked - before;
    const late = now - due;
    // With no timer, all the work was one turn of the loop. A block began
    // before the timer was due, so the work is nearer to its true length.
    if (!timer) delays.record(now, work);
    else if (late > SLOT_MS) delays.record(now, Math.max(late, work));
    else delays.record(now, Math.max(0, Math.min(late, work)));
    return work;
  }

  /** @param {boolean} busy */
  function arm(busy) {
    due = now + SLOT_MS;
    // A new timer would add half to the cost of a reading.
    if (busy && timer) return void timer.refresh();
    clearTimeout(timer);
    clearImmediate(tripwire);
    timer = busy ? setTimeout(tick, SLOT_MS).unref() : undefined;
    tripwire = busy ? undefined : setImmediate(wake).unref();
  }

  function tick() {
    arm(read() >= IDLE_MS);
  }

  function wake() {
    // The beat's own timer trips the wire too, and takes the reading itself.
    if (clock() >= nextBeat - EARLY_MS) return;
    read();
    arm(true);
  }

  function beat() {
    const busy = read() >= IDLE_MS;
    while (beats.length > 1 && beats[1].now <= now - WINDOW_MS) beats.shift();
    const utilization = (worked - beats[0].worked) / Math.max(now - beats[0].now, BEAT_MS);
    beats.push({ now, worked });
    // On an idle loop, sorting the window and asking for the heap would be most of the work.
    if (worked - summed.worked >= SUM_AFTER_WORK_MS || now - summed.now >= SUM_AFTER_MS) {
      const loop = { ...delays.percentiles(), utilization: round(Math.min(Math.max(utilization, 0), 1)) };
      summed = { now, worked, loop, heap_bytes: process.memoryUsage().heapUsed };
    }
    report(summed.loop, summed.heap_bytes);
    const wait = BEAT_MS + EARLY_MS - ((wallClock() + EARLY_MS) % BEAT_MS);
    setTimeout(beat, wait).unref();
    // Reporting is not the app's delay.
    now = clock();
    worked = now - timing.idleTime;
    nextBeat = now + wait;
    arm(busy);
  }

  beat();
}

module.exports = { DelayWindow, watch };
