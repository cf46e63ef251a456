// The sagas that can be started.

import { get } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { count, plural } from '../lib/format.js';
import { sagaLink } from '../lib/links.js';
import { statusBar, total } from '../parts/counts.js';
import { empty, heading } from '../parts/widgets.js';

function sagaCard({ saga, description }, counts) {
  return h('a.card.saga', { href: sagaLink(saga), 'data-key': saga },
    h('h2', saga), h('p.muted', description), statusBar(counts),
    h('p.muted', plural(total(counts), 'run'), counts?.stuck > 0 && h('b', { 'data-status': 'stuck' }, ` · ${count(counts.stuck)} stuck`)));
}

export function sagasPage({ root, live, watchStats }) {
  const list = h('div');
  let [sagas, counts] = [null, new Map()];
  function draw() {
    if (!sagas) return;
    fill(list, sagas.length
      ? h('div.sagas', sagas.map((saga) => sagaCard(saga, counts.get(saga.saga))))
      : h('section.card', empty('sagas', 'No sagas are loaded',
          h('p', 'Put a saga file in the folder given as ', h('code', '--sagas'), '. ', h('code', 'sagamill init'), ' writes a first one.'))));
  }
  root.append(heading('Sagas', 'The definitions that new runs get.'), list);
  live(async () => { ({ sagas } = await get('sagas')); draw(); }, 5000);
  watchStats((stats) => { counts = new Map(Object.entries(stats.sagas)); draw(); });
}
