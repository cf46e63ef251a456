// A run's history in words, the newest first.

import { h } from '../lib/dom.js';
import { count, fineClock } from '../lib/format.js';
import { mark } from '../parts/widgets.js';

const attempt = (entry) => (entry.attempt > 1 ? `, attempt ${entry.attempt}` : '');
const answered = (entry) => (entry.phase === 'compensation' ? 'compensated' : 'succeeded');

/** By kind: the mark, and the words. */
const WORDING = {
  accepted: () => ['pending', 'Run accepted'],
  status: (entry) => [entry.status, `Run is ${entry.status}`],
  skipped: () => ['skipped', 'Skipped'],
  command: (entry) => ['pending', `Sent ${entry.type}${attempt(entry)}`],
  give_up: (entry) => ['pending', `Asked to give up ${entry.type}`],
  succeeded: (entry) => [answered(entry), `${entry.type} succeeded`],
  rejected: (entry) => ['rejected', `${entry.type} was rejected`],
  error: (entry) => ['failed', `${entry.type} ended in an error`],
  timeout: (entry) => ['failed', `${entry.type} timed out`],
  failed: (entry) => ['rejected', `${entry.type ?? 'The step'} failed`],
  publish: (entry) => ['pending', `Publishing ${entry.type}`],
  published: (entry) => ['succeeded', `Published ${entry.type}`],
  waiting: (entry) => ['waiting', `Waiting for ${entry.type}`],
  event: (entry) => ['succeeded', `${entry.type} arrived`],
  sleeping: () => ['waiting', 'Sleeping'],
  woke: () => ['succeeded', 'Woke'],
  operator: ({ operator }) => ['resolved', `${operator.by} ordered ${operator.verb}${operator.force ? ' with force' : ''}`],
  late_success: (entry) => ['failed', `${entry.type} took effect after it was waived`],
};

export const isNotable = (entry) => Boolean(entry.error || entry.operator || entry.kind === 'late_success');

export function log(entries, limit, showMore) {
  const first = Math.max(0, entries.length - limit);
  const line = (entry, index) => {
    const [tone, words] = WORDING[entry.kind]?.(entry) ?? ['pending', entry.kind];
    const remark = entry.error ? `${entry.error.code}: ${entry.error.message}` : entry.operator?.note;
    return h('li', { 'data-key': first + index },
      h('time.mono.muted', { datetime: entry.at, title: entry.at }, fineClock(Date.parse(entry.at))),
      mark(tone),
      h('span', words, remark && h('span.muted', ` — ${remark}`)),
      h('span.mono.muted', entry.step));
  };
  if (!entries.length) return h('p.muted.padded', 'Nothing has failed, and no operator has acted.');
  return [
    h('ol.log', { reversed: true }, entries.slice(first).map(line).reverse()),
    first > 0 && h('div.pager', h('button', { type: 'button', onclick: showMore }, `Show earlier (${count(first)} more)`)),
  ];
}
