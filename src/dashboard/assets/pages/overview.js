// How the whole is doing.

import { fill, h } from '../lib/dom.js';
import { compact, count, duration, plural } from '../lib/format.js';
import { runsLink, sagaLink } from '../lib/links.js';
import { chart } from '../parts/chart.js';
import { statusBar, statusTiles, total } from '../parts/counts.js';
import { icon } from '../parts/icons.js';
import { card, empty, heading, table } from '../parts/widgets.js';

function sagaRow([saga, counts]) {
  const number = (status) => (counts[status] ? h('a', { href: runsLink({ saga, status }), 'data-status': status }, count(counts[status])) : h('span.muted', '0'));
  const open = total(counts, ['queued', 'running', 'compensating']);
  return { key: saga, cells: [h('a', { href: sagaLink(saga) }, saga), statusBar(counts), count(open), ...['stuck', 'completed', 'compensated'].map(number)] };
}

function summary({ runs }) {
  if (!total(runs)) {
    return h('section.card', empty('play', 'No runs yet',
      h('p', 'Start one from a saga’s page, or with ', h('code', 'sagamill start SAGA'), '.'),
      h('a.button.primary', { href: '#/sagas' }, 'Choose a saga')));
  }
  return [
    runs.stuck > 0 && h('a.notice', { href: '#/stuck', 'data-tone': 'stuck' }, icon('alert'),
      h('b', `${plural(runs.stuck, 'run')} ${runs.stuck === 1 ? 'is' : 'are'} stuck.`), 'See why, and repair →'),
    statusTiles(runs),
  ];
}

export function overviewPage({ root, watchStats }) {
  const charts = [
    chart('Runs a second', [
      { name: 'started', label: 'started', tone: 'running' },
      { name: 'completed', label: 'completed', tone: 'completed' },
      { name: 'compensated', label: 'compensated', tone: 'compensated' },
    ], compact),
    chart('Latency', [{ name: 'p50_ms', label: 'median', tone: 'running' }, { name: 'p99_ms', label: 'p99', tone: 'compensated' }], duration),
    chart('Outbox depth', [{ name: 'outbox_depth', label: 'unsent', tone: 'running' }], compact),
    chart('Consumer lag', [{ name: 'lag', label: 'unread', tone: 'accent' }], compact),
  ];
  const [top, bottom] = [h('div.stack'), h('div')];
  root.append(
    heading('Overview', 'The charts show up to five minutes. Latency is that of the runs that this node ended.'),
    top, h('div.charts', charts.map(({ element }) => element)), bottom);
  watchStats((stats) => {
    const points = stats.series.map((point) => ({ ...point, at: Date.parse(point.at) }));
    const columns = ['Saga', 'Runs.wide', 'Open.number', 'Stuck.number', 'Completed.number', 'Compensated.number'];
    charts.forEach(({ show }) => show(points));
    fill(top, summary(stats));
    fill(bottom, total(stats.runs) > 0 && card('Sagas', null, table(columns, Object.entries(stats.sagas).map(sagaRow))));
  });
}
