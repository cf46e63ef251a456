// A run's actions and compensations as bars on one axis of time.

import { now } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, duration, plural } from '../lib/format.js';
import { icon } from '../parts/icons.js';
import { mark } from '../parts/widgets.js';
import { compensations, isTurningBack, openTasks } from './undo.js';

const SHOWN_ITEMS = 5;
/** The least distance between two labels of the axis, in percent. */
const TICK_ROOM = 20;

/**
 * Places moments from 0 to 100. A gap's width grows with the logarithm of its length, so that a
 * reply of 5 ms is still seen beside a wait of an hour.
 */
function axis(moments) {
  const sorted = [...new Set(moments)].sort((one, other) => one - other);
  let width = 0;
  const offsets = new Map(sorted.map((at, index) => [at, (width += index && Math.log1p(at - sorted[index - 1]) ** 2)]));
  const place = (at) => (offsets.get(at) / (width || 1)) * 100;
  const ticks = [];
  for (const at of sorted) {
    if (!ticks.length || (place(at) - place(ticks.at(-1)) >= TICK_ROOM && place(at) < 92)) ticks.push(at);
  }
  return { place, ticks };
}

/** What one lane shows now. */
function describe(lane, run, end) {
  const open = openTasks(run, lane.step, lane.phase);
  const step = run.steps.find(({ step }) => step === lane.step);
  const until = open.length ? end : lane.end;
  const items = lane.items && Map.groupBy(lane.items, ([, item]) => item.state);
  const troubled = items ? [...lane.items].filter(([, item]) => item.error) : [];
  const worst = items && ['rejected', 'failed', 'succeeded', 'running'].find((state) => items.has(state));
  // A bar without an end whose task is gone was cut short by a cancel or an operator.
  const closed = (bar) => (bar.end !== null ? bar : { ...bar, end: until, state: open.length ? bar.state : 'skipped' });
  const bars = items
    ? [{ start: lane.start, end: until, state: open.length && !troubled.length ? 'running' : worst }]
    : lane.bars.map(closed);
  let state = bars.at(-1).state;
  if (open.some((task) => task.stuck)) state = 'stuck';
  else if (!open.length && state !== 'succeeded' && step?.status === 'resolved') state = 'resolved';
  const tally = items
    ? `${count(items.get('succeeded')?.length ?? 0)} of ${count(lane.phase === 'action' ? (step.items ?? lane.items.size) : lane.items.size)}`
    : lane.sends > 1 && plural(lane.sends, 'attempt');
  const error = !items && state !== 'succeeded' && lane.error;
  return { ...lane, bars, until, state, tally, troubled, error };
}

const UNDO_TONES = { succeeded: 'compensated', running: 'compensating' };
const tone = (lane, state) => (lane.phase === 'compensation' && UNDO_TONES[state]) || state;

const label = (state, name, step) => h('div.lane-name', mark(state), h('b', name ?? step), name && h('span.muted', step));
const failure = (error, item) => h('p.lane-error', item && `${item} `, h('b', error.code), ' ', error.message);

function row(lane, place, grid) {
  const stretch = (start, end) => ({ left: `${place(start)}%`, width: `${place(end) - place(start)}%` });
  const bar = ({ start, end, state, error, merged }) => h('span.bar', {
    'data-tone': tone(lane, state),
    style: stretch(start, end),
    title: [merged ? plural(merged, 'attempt') : state, duration(end - start), error?.message].filter(Boolean).join(' · '),
  });
  const hidden = lane.troubled.length - SHOWN_ITEMS;
  return h('li.lane', { 'data-key': `${lane.step} ${lane.phase}`, 'data-phase': lane.phase, 'data-state': lane.state },
    label(tone(lane, lane.state), lane.type, lane.step),
    h('div.track', grid(), h('span.pause', { style: stretch(lane.start, lane.until) }), lane.bars.map(bar)),
    h('div.lane-time', lane.tally && h('span.muted', lane.tally), duration(lane.until - lane.start)),
    lane.error && failure(lane.error),
    lane.troubled.slice(0, SHOWN_ITEMS).map(([item, { error }]) => failure(error, item)),
    hidden > 0 && h('p.lane-error', `and ${plural(hidden, 'more item')}`));
}

export function timeline(view) {
  const { run, lanes } = view;
  const start = Date.parse(run.started_at);
  const end = Math.max(run.ended_at ? Date.parse(run.ended_at) : now(), ...lanes.all().map((lane) => lane.end));
  const shown = lanes.all().map((lane) => describe(lane, run, end));
  if (!shown.length) return h('p.muted.padded', 'No step has begun.');
  const { place, ticks } = axis([start, end, ...shown.flatMap((lane) =>
    [lane.start, lane.until, ...lane.bars.flatMap((bar) => [bar.start, bar.end])])]);
  const grid = () => ticks.map((at) => h('i', { style: { left: `${place(at)}%` } }));
  const isBack = (lane) => lane.phase === 'compensation' || view.steps.get(lane.step).on_compensated;
  const rows = (back) => shown.filter((lane) => isBack(lane) === back).map((lane) => row(lane, place, grid));
  const owed = ({ step, compensation }) => h('li.lane', { 'data-key': `${step} compensation`, 'data-state': 'pending' },
    label('pending', compensation, step), h('div.track', grid()),
    h('div.lane-time.muted', run.ended_at ? 'never sent' : 'still to undo'));
  return h('div.timeline',
    h('div.lane.ticks', { 'aria-hidden': 'true' }, h('div.lane-name', 'Actions'),
      h('div.track', ticks.map((at) => h('span', { style: { left: `${place(at)}%` } }, duration(at - start))))),
    h('ol', { 'aria-label': 'Actions' }, rows(false)),
    isTurningBack(view) && h('div.way-back',
      h('p.turn', icon('undo'), h('b', 'Compensations'),
        lanes.turnedBack !== null && h('span', `turned back after ${duration(lanes.turnedBack - start)}`)),
      h('ol', { 'aria-label': 'Compensations' }, rows(true), compensations(view).filter(({ state }) => state === 'pending').map(owed))));
}
