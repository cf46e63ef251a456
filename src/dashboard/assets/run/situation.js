// The top of a run's page: what went wrong, what happens next, and what is left to undo.

import { now } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, dateTime, duration, plural, seconds, stepOf } from '../lib/format.js';
import { runLink } from '../lib/links.js';
import { facts, mark, notice } from '../parts/widgets.js';
import { compensations, isTurningBack } from './undo.js';

const SHOWN_TASKS = 3;
const FAILURES = {
  rejected: 'was rejected', timeout: 'timed out', error: 'keeps failing', limit: 'passed a limit',
  expression: 'has an expression that failed', undeliverable: 'cannot be delivered',
};

const mono = (text) => h('span.mono', text);

function countdown(timestamp) {
  const left = Math.ceil((Date.parse(timestamp) - now()) / 1000);
  return h('time.countdown', { datetime: timestamp, title: dateTime(Date.parse(timestamp)) }, left > 0 ? `in ${seconds(left)}` : 'due now');
}

function lastError({ lanes }, task) {
  const lane = lanes.find(stepOf(task.step), task.phase);
  return task.stuck ?? (lane?.items ? lane.items.get(task.step)?.error : lane?.error);
}

function taskFacts(view, task) {
  const step = view.steps.get(stepOf(task.step));
  const awaited = {
    reply: () => [task.giving_up ? 'An answer to the give-up from ' : 'A reply from ', mono(task.participant)],
    retry: () => ['The next attempt, to ', mono(task.participant)],
    undo: () => 'Its turn to be given up',
    broker: () => 'Kafka to take the event',
    event: () => [mono(task.type), ' about ', mono(task.subject)],
    time: () => 'The end of its sleep',
    operator: () => 'An operator',
  }[task.waits_for]();
  const next = { retry: 'Next retry', time: 'Wakes' }[task.waits_for] ?? 'Times out';
  const allowed = task.attempts <= step.attempts ? ` of ${step.attempts}` : ` (${step.attempts} allowed)`;
  return facts([
    [task.phase === 'compensation' ? 'Undoing step' : 'Step', mono(task.step)],
    ['Waits for', awaited],
    task.topic && ['Topic', mono(task.topic)],
    task.attempts > 0 && ['Attempts', h('b', count(task.attempts)), allowed],
    task.next_at && [next, countdown(task.next_at)],
  ]);
}

const errorLine = (error) => error && h('p.error', h('b', error.code), ' ', error.message);

/** A reason as the end of a sentence. */
function because(reason) {
  if (reason.kind === 'cancelled') return 'it was cancelled';
  if (reason.kind === 'deadline') return 'its deadline passed';
  const failure = reason.kind === 'error' ? 'ran out of attempts' : FAILURES[reason.kind];
  return `${reason.step ?? 'its output'} ${failure}`;
}

function headline(view, tasks) {
  const { run } = view;
  const [first] = tasks;
  const failing = first && lastError(view, first);
  switch (run.status) {
    case 'queued':
      return 'Waiting for its key';
    case 'running':
      if (failing) return `Retrying ${first.type ?? first.step}`;
      if (first?.waits_for === 'event') return `Waiting for ${first.type}`;
      if (first?.waits_for === 'time') return 'Sleeping';
      return first ? `Running ${stepOf(first.step)}` : 'Running';
    case 'stuck':
      if (!first?.stuck) return `Stuck: ${because(run.reason)}`;
      return `Stuck${isTurningBack(view) ? ' while undoing' : ''}: ${first.type ?? first.step} ${FAILURES[first.stuck.kind]}`;
    case 'compensating':
      return `Undoing, because ${because(run.reason)}`;
    case 'compensated':
      return `Undone, because ${because(run.reason)}`;
    case 'abandoned':
      return 'Abandoned by an operator';
    default:
      return `Completed in ${duration(Date.parse(run.ended_at) - Date.parse(run.started_at))}`;
  }
}

function advice({ run }, [task]) {
  if (run.status === 'queued' && run.key_holder) {
    return ['Runs with one key go one at a time. It is held by run ', h('a.mono', { href: runLink(run.key_holder) }, run.key_holder), '.'];
  }
  if (run.status !== 'stuck') return null;
  return ['reply', 'retry'].includes(task?.waits_for)
    ? 'It is sent again at a slow pace, and the run goes on by itself once it is answered.'
    : 'Nothing more happens until you act. Fix the cause and retry, or settle the step by hand and resolve.';
}

function undoChain(view) {
  const links = compensations(view);
  if (!links.length) return h('p.chain.muted', 'No step had anything to undo.');
  const done = links.filter(({ state }) => ['compensated', 'resolved'].includes(state)).length;
  return h('div.chain', h('span.muted', `${done} of ${links.length} undone`),
    h('ol', links.map(({ step, compensation, state }) =>
      h('li', { 'data-tone': state, title: `Undoes ${step}` }, mark(state), compensation))));
}

export function situation(view, verbs) {
  const { run } = view;
  const urgency = (task) => (task.stuck ? 2 : lastError(view, task) ? 1 : 0);
  const tasks = run.open.toSorted((one, other) => urgency(other) - urgency(one));
  const toldByTask = tasks.some((task) => task.stuck);
  const words = advice(view, tasks);
  return h('section.situation', { 'data-tone': run.status },
    h('header', mark(run.status), h('div', h('h2', { 'aria-live': 'polite' }, headline(view, tasks)), words && h('p.muted', words)), h('div.tools', verbs)),
    !toldByTask && errorLine(run.reason),
    tasks.slice(0, SHOWN_TASKS).map((task) => h('div.task', errorLine(lastError(view, task)), taskFacts(view, task))),
    tasks.length > SHOWN_TASKS && h('p.muted', `and ${plural(tasks.length - SHOWN_TASKS, 'other')} in flight`),
    run.late_successes.length > 0 && notice('failed', `Took effect after an operator had forced the run past it: ${run.late_successes.join(', ')}`),
    isTurningBack(view) && undoChain(view));
}
