// Counts of runs by status.

import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { runsLink } from '../lib/links.js';
import { STATUSES, mark } from './widgets.js';

/** A tile for each status, which leads to its runs. */
export function statusTiles(counts, saga) {
  const tile = (status) => {
    const runs = counts[status] ?? 0;
    const href = status === 'stuck' && runs ? '#/stuck' : runsLink({ saga, status });
    return h('a.tile', { href, 'data-tone': status, 'data-any': runs > 0 }, h('span', mark(status), status), h('b', count(runs)));
  };
  return h('div.tiles', STATUSES.map(tile));
}

/** The share of each status, as one bar. */
export function statusBar(counts = {}) {
  const present = STATUSES.filter((status) => counts[status]);
  const words = present.map((status) => `${count(counts[status])} ${status}`).join(', ') || 'No runs';
  return h('div.shares', { role: 'img', 'aria-label': words, title: words },
    present.map((status) => h('span', { 'data-tone': status, style: { flexGrow: counts[status] } })));
}

export const total = (counts = {}, statuses = STATUSES) => statuses.reduce((sum, status) => sum + (counts[status] ?? 0), 0);
