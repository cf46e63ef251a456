// Stuck runs by cause, to be repaired together.

import { get } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { count, plural } from '../lib/format.js';
import { runLink, runsLink, sagaLink } from '../lib/links.js';
import { REPAIRS, orderCause, verbButton } from '../parts/verbs.js';
import { empty, heading, notice, when } from '../parts/widgets.js';

function causeCard(group, sampled, done) {
  const { saga, step, kind, code } = group.cause;
  const others = group.runs - group.examples.length;
  return h('section.situation.cause', { 'data-tone': 'stuck', 'data-key': JSON.stringify(group.cause) },
    h('header',
      h('span.tally', h('b', count(group.runs), sampled && '+'), group.runs === 1 ? 'run' : 'runs'),
      h('div',
        h('h2', h('a', { href: sagaLink(saga) }, saga), ' › ', step ?? 'output'),
        h('p.muted', `${kind} · the oldest ${sampled ? 'shown ' : ''}started `, when(group.oldest_started_at))),
      h('div.tools', REPAIRS.map((verb) => verbButton(verb, () => orderCause(verb, group.cause, done))))),
    h('p.error', h('b', code), ' ', group.message),
    h('ul.examples',
      group.examples.map(({ id, key }) => h('li', { 'data-key': id }, h('a.mono.clip', { href: runLink(id), title: key }, key))),
      others > 0 && h('li', h('a', { href: runsLink({ saga, status: 'stuck' }) }, `and ${count(others)} more`))));
}

export function stuckPage({ root, live, refreshStats }) {
  const list = h('div.stack');
  root.append(heading('Stuck runs', 'Grouped by cause. Repair a group at once, or open a run to repair it alone.'), list);
  const done = () => { refresh(); refreshStats(); };
  const refresh = live(async () => {
    const { runs, examined, sampled, groups, other_groups } = await get('stuck');
    fill(list,
      sampled && notice('compensating', `These are the newest ${count(examined)} of ${plural(runs, 'stuck run')}. Older ones appear as these are repaired.`),
      groups.map((group) => causeCard(group, sampled, done)),
      other_groups > 0 && h('p.muted', `and ${plural(other_groups, 'smaller group')}`),
      !groups.length && h('section.card', empty('check', 'Nothing is stuck',
        h('p', 'A run appears here when it can go neither forward nor back without an answer or an operator.'))));
  }, 3000);
}
