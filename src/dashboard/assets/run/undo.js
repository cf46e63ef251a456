// What a run has to undo, and how far it has come.

import { stepOf } from '../lib/format.js';

export const isTurningBack = ({ lanes, run }) => lanes.turnedBack !== null || run.status.startsWith('compensat');

/** The step's open tasks in one phase. */
export const openTasks = (run, step, phase) =>
  run.open.filter((task) => stepOf(task.step) === step && task.phase === phase);

/** The compensations that the run owes or has made, in the order that they are sent. */
export function compensations({ run, lanes, steps }) {
  const found = [];
  for (const { step, status } of run.steps.toReversed()) {
    const { compensation } = steps.get(step);
    const [action, undo] = [lanes.find(step, 'action'), lanes.find(step, 'compensation')];
    const outcomes = action?.items ? [...action.items.values()] : (action?.bars.slice(-1) ?? []);
    const tookEffect = outcomes.some(({ state }) => state !== 'rejected');
    if (!compensation || !(undo || tookEffect)) continue;
    const open = openTasks(run, step, 'compensation');
    let state = 'pending';
    if (open.length) state = open.some((task) => task.stuck) ? 'stuck' : 'compensating';
    else if (undo) state = ['compensated', 'resolved'].includes(status) ? status : 'abandoned';
    found.push({ step, compensation, state });
  }
  return found;
}
