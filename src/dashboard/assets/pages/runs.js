// Runs, searched by saga, status, key or id.

import { get, withQuery } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { duration } from '../lib/format.js';
import { runLink, runsLink } from '../lib/links.js';
import { field } from '../parts/dialog.js';
import { icon } from '../parts/icons.js';
import { STATUSES, empty, heading, pager, pill, table, when } from '../parts/widgets.js';

const ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

const options = (any, values, chosen) => [
  h('option', { value: '' }, any),
  [...new Set([...values, chosen])].filter(Boolean).map((value) => h('option', { value, 'data-key': value, selected: value === chosen }, value)),
];

function cells({ id, key, saga, status, reason, started_at, ended_at }) {
  return [
    h('a.mono.clip', { href: runLink(id), title: key }, key),
    saga,
    pill(status),
    reason && h('span.clip.muted', { title: reason.message }, [reason.step, reason.code].filter(Boolean).join(': ')),
    when(started_at),
    ended_at && duration(Date.parse(ended_at) - Date.parse(started_at)),
  ];
}

const runTable = (runs) =>
  table(['Key', 'Saga', 'Status', 'Reason', 'Started.number', 'Took.number'], runs.map((run) => ({ key: run.id, cells: cells(run) })));

function nothing(isFiltered) {
  return isFiltered
    ? empty('search', 'No run matches', h('p', 'A key has to match exactly, and finished runs are pruned after a time.'), h('a.button', { href: runsLink({}) }, 'Clear the search'))
    : empty('runs', 'No runs yet', h('p', 'Start one from a saga’s page, or with ', h('code', 'sagamill start SAGA'), '.'), h('a.button.primary', { href: '#/sagas' }, 'Choose a saga'));
}

export function runsPage({ root, query, live, watchStats, signal }) {
  const filter = { saga: query.saga, status: query.status, key: query.key };
  const search = (event) => {
    event.preventDefault();
    location.hash = runsLink(Object.fromEntries(new FormData(form)));
  };
  const sagas = h('select', { name: 'saga', onchange: search }, options('Any saga', [], filter.saga));
  const form = h('form.filters', { role: 'search', onsubmit: search },
    field('Key or id', h('input', { name: 'key', type: 'search', value: filter.key, autocomplete: 'off', spellcheck: 'false', placeholder: 'The whole key, or a run’s id' })),
    field('Saga', sagas),
    field('Status', h('select', { name: 'status', onchange: search }, options('Any status', STATUSES, filter.status))),
    h('button', { type: 'submit' }, icon('search'), 'Search'));
  const results = h('section.card');
  root.append(heading('Runs', 'The newest first.'), form, results);
  watchStats((stats) => fill(sagas, options('Any saga', Object.keys(stats.sagas), filter.saga)));
  live(async () => {
    const { runs, next_cursor } = await get(withQuery('runs', { ...filter, cursor: query.cursor }), { signal });
    // A key may look like an id, so keys come first.
    if (!runs.length && ID.test(filter.key?.trim())) return location.replace(runLink(filter.key.trim()));
    fill(results,
      runs.length ? runTable(runs) : nothing(Object.values(filter).some(Boolean)),
      pager((cursor) => runsLink({ ...filter, cursor }), query.cursor, next_cursor));
  }, 3000);
}
