// Who did what.

import { get, withQuery } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { dateTime } from '../lib/format.js';
import { runLink } from '../lib/links.js';
import { empty, heading, pager, table } from '../parts/widgets.js';

const ON_MESSAGES = ['replay', 'discard', 'skip'];
const TONES = { done: 'succeeded', refused: 'rejected' };

function row({ at, by, action, target, note, force, outcome, detail }) {
  const cells = [
    h('time', { datetime: at }, dateTime(Date.parse(at))),
    by,
    h('b', action, force && ' (forced)'),
    ON_MESSAGES.includes(action) ? h('span.mono.clip', { title: target }, target) : h('a.mono', { href: runLink(target) }, target),
    h('span.pill', { 'data-tone': TONES[outcome] ?? outcome }, outcome),
    [note, detail && h('p.muted', detail)],
  ];
  return { key: `${at} ${target}`, cells };
}

export function auditPage({ root, query, live }) {
  const list = h('section.card');
  root.append(heading('Audit', 'What operators did or tried, the newest first.'), list);
  live(async () => {
    const { actions, next_cursor } = await get(withQuery('audit', { cursor: query.cursor }));
    fill(list,
      actions.length
        ? table(['When', 'Who', 'Action', 'Target', 'Outcome', 'Why.wide'], actions.map(row))
        : empty('record', 'Nobody has acted yet', h('p', 'Each verb, replay, discard and skip is recorded here, from the dashboard, the command line and the API.')),
      pager((cursor) => withQuery('#/audit', { cursor }), query.cursor, next_cursor));
  }, 5000);
}
