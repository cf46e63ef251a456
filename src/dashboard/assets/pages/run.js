// One run: its situation, its path on the diagram, its timeline, its data and its history.

import { definition, get, now } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { compact, dateTime, plural, stepOf } from '../lib/format.js';
import { parseExact } from '../lib/json.js';
import { runsLink, sagaLink } from '../lib/links.js';
import { tick } from '../lib/poll.js';
import { jsonBlock } from '../parts/code.js';
import { diagram } from '../parts/diagram.js';
import { orderRun, verbButton } from '../parts/verbs.js';
import { card, choice, copyButton, pill } from '../parts/widgets.js';
import { Lanes } from '../run/lanes.js';
import { isNotable, log } from '../run/log.js';
import { situation } from '../run/situation.js';
import { timeline } from '../run/timeline.js';

const LOG_PAGE = 100;

function title(run) {
  return [
    h('nav.crumbs', { 'aria-label': 'Breadcrumbs' },
      h('a', { href: runsLink({}) }, 'Runs'), '/', h('a', { href: sagaLink(run.saga) }, run.saga), '/',
      h('span.mono', run.id), copyButton('Copy the id', () => run.id)),
    h('header.heading',
      h('div.named', h('h1', h('a', { href: runsLink({ key: run.key }), title: 'All runs with this key' }, run.key)), pill(run.status)),
      h('p.muted', `Started ${dateTime(Date.parse(run.started_at))} · version `, h('span.mono', run.version.slice(0, 8)))),
  ];
}

function data(run) {
  const pieces = [['Input', run.input], ['Output', run.output], ...run.steps.map((step) => [`Reply of ${step.step}`, step.data])];
  const isWorthShowing = ([name, value]) => name === 'Input' || (value !== null && JSON.stringify(value) !== '{}');
  return pieces.filter(isWorthShowing).map(([name, value]) =>
    h('details', { 'data-key': name, open: !name.startsWith('Reply') }, h('summary', name), jsonBlock(value)));
}

function stepLook(run, name) {
  const step = run.steps.find(({ step }) => step === name);
  const task = run.open.find((task) => task.stuck && stepOf(task.step) === name);
  if (task) return { status: 'stuck', badge: 'stuck' };
  const signs = { succeeded: '✓', resolved: '✓', rejected: '✕', unknown: '?', compensated: '↩', compensating: '↩' };
  return { status: step.status, badge: [step.items && compact(step.items), signs[step.status]].filter(Boolean).join(' ') };
}

/** Its key's holder changes, and a timeout is put off, without a line in its history. */
const mayChangeUnrecorded = (run) =>
  run.status === 'queued' || run.open.some((task) => task.next_at && Date.parse(task.next_at) < now());

export function runPage({ root, name: id, live, signal }) {
  const slots = Object.fromEntries(['title', 'situation', 'timeline', 'data', 'filter', 'log'].map((name) => [name, h('div', { id: name })]));
  const [entries, lanes] = [[], new Lanes()];
  const path = `runs/${encodeURIComponent(id)}`;
  let [cursor, filter, shownEntries] = ['0', 'All', LOG_PAGE];
  let view, picture;

  function layOut(pinned) {
    picture = diagram(pinned);
    root.append(slots.title, slots.situation, h('div.run',
      h('div.stack',
        card('Timeline', h('span.muted', 'Long pauses are drawn shorter'), slots.timeline),
        card('Data', null, slots.data),
        card('History', slots.filter, slots.log)),
      card('Path', null, picture.element)));
  }

  /** True if anything has happened since the last call. */
  async function readHistory() {
    const known = entries.length;
    for (let more = true; more; ) {
      const page = await get(`${path}/history?cursor=${cursor}`, { signal });
      page.history.forEach((entry) => { entries.push(entry); lanes.add(entry); });
      [cursor, more] = [page.resume_cursor, page.next_cursor !== null];
    }
    return entries.length > known;
  }

  let isStale = true;
  const refresh = live(async () => {
    // The run with all its data is read only if it may have changed.
    if (await readHistory()) isStale = true;
    if (!isStale && !mayChangeUnrecorded(view.run)) return true;
    const run = await get(path, { read: parseExact, signal });
    const pinned = await definition(run);
    // A run that ended between the two reads has more history than was read.
    if (run.ended_at) await readHistory();
    if (!view) layOut(pinned);
    view = { run, lanes, steps: new Map(pinned.steps.map((step) => [step.step, step])) };
    isStale = false;
    document.title = `${run.key} · ${run.status} · Sagamill`;
    fill(slots.title, title(run));
    fill(slots.data, data(run));
    picture.element.dataset.run = run.status;
    picture.paint((name) => stepLook(run, name));
    drawClocks();
    drawLog();
    return !run.ended_at;
  }, 1000);

  function verbs({ run }) {
    const offered = new Set([...run.verbs, ...(run.status === 'stuck' ? ['resolve', 'abandon'] : [])]);
    return [...offered].map((verb) =>
      verbButton(verb, () => orderRun(verb, run, { needsForce: !run.verbs.includes(verb), done: refresh })));
  }

  function drawClocks() {
    fill(slots.situation, situation(view, verbs(view)));
    fill(slots.timeline, timeline(view));
  }

  function drawLog() {
    const choose = (chosen) => { filter = chosen; drawLog(); };
    const showMore = () => { shownEntries += 5 * LOG_PAGE; drawLog(); };
    fill(slots.filter, h('div.tools', h('span.muted', plural(entries.length, 'line')), choice('Show', ['All', 'Trouble'], filter, choose)));
    fill(slots.log, log(filter === 'All' ? entries : entries.filter(isNotable), shownEntries, showMore));
  }

  tick(() => view && !view.run.ended_at && drawClocks(), 500, signal);
}
