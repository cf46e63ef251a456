// Folds a run's history into lanes: one for each step's action, and one for its compensation.

import { stepOf } from '../lib/format.js';

const OPENING = { command: 'running', give_up: 'running', publish: 'running', waiting: 'waiting', sleeping: 'waiting' };
const CLOSING = {
  succeeded: 'succeeded', published: 'succeeded', event: 'succeeded', woke: 'succeeded',
  rejected: 'rejected', failed: 'rejected', error: 'failed', timeout: 'failed',
};
/** A run that is stuck for days sends thousands of times. The oldest sends share one bar. */
const MOST_BARS = 16;

export class Lanes {
  #lanes = new Map();
  /** When the run turned back. */
  turnedBack = null;

  all() {
    return [...this.#lanes.values()];
  }

  find(step, phase) {
    return this.#lanes.get(`${step} ${phase}`);
  }

  add(entry) {
    const at = Date.parse(entry.at);
    if (entry.status === 'compensating') this.turnedBack ??= at;
    const [opens, closes] = [OPENING[entry.kind], CLOSING[entry.kind]];
    if (!entry.step || !(opens || closes)) return;
    const lane = this.#lane(entry, at);
    lane.end = at;
    if (entry.error) lane.error = entry.error;
    if (opens) lane.sends += 1;
    if (entry.step !== lane.step) {
      lane.items ??= new Map();
      const error = entry.error ?? (opens && lane.items.get(entry.step)?.error);
      lane.items.set(entry.step, { state: opens ?? closes, error });
      return;
    }
    const last = lane.bars.at(-1);
    const isOpen = last && last.end === null;
    if (isOpen) Object.assign(last, { end: at, state: closes ?? 'failed', error: entry.error });
    if (opens || !isOpen) lane.bars.push({ start: at, end: opens ? null : at, state: opens ?? closes, error: entry.error });
    if (lane.bars.length > MOST_BARS) {
      const [first, second] = lane.bars.splice(0, 2);
      lane.bars.unshift({ ...second, start: first.start, merged: (first.merged ?? 1) + 1 });
    }
  }

  #lane({ step: label, phase, type }, at) {
    const step = stepOf(label);
    if (!this.find(step, phase)) {
      this.#lanes.set(`${step} ${phase}`, { step, phase, type, start: at, sends: 0, bars: [] });
    }
    return this.find(step, phase);
  }
}
