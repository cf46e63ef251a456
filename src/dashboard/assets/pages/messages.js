// Messages that are not moving: parked ones, and those held behind a gap.

import { get, post, withQuery } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { count, plural } from '../lib/format.js';
import { needs } from '../lib/session.js';
import { jsonBlock, textBlock } from '../parts/code.js';
import { ask } from '../parts/dialog.js';
import { card, empty, facts, heading, pager, table, toast, when } from '../parts/widgets.js';

const button = (label, onclick, disabled) => h('button', { type: 'button', onclick, disabled, ...needs('operate') }, label);

function parkedItem(message, confirm) {
  const subject = h('p.subject.mono', `${message.topic} ${message.key}`);
  const replay = () => confirm(`parked/${message.id}/replay`, undefined, {
    title: 'Replay this message', label: 'Replay', body: subject,
    about: 'Its consumer takes it again. If it fails again, it is parked again.',
  });
  const discard = () => confirm(`parked/${message.id}/discard`, undefined, {
    title: 'Discard this message', label: 'Discard', body: subject, danger: true,
    about: 'It is deleted for good and never takes effect.',
  });
  return h('li.stack', { 'data-key': message.id },
    h('div.spread',
      facts([['Kind', message.kind], ['Topic', h('span.mono', message.topic)], ['Key', h('span.mono', message.key || '–')], ['Consumer', h('span.mono', message.consumer)], ['Parked', when(message.parked_at)]]),
      h('div.tools', button(message.replaying ? 'Replaying…' : 'Replay', replay, message.replaying), button('Discard', discard))),
    h('p.error', message.error),
    h('details', h('summary', 'Headers, and the first 4 KiB of its value'), jsonBlock(message.headers), textBlock(message.value)));
}

function gapRow({ consumer, source, topic, key, first_missing, last_missing, held, since }, confirm) {
  const missing = first_missing === last_missing ? count(first_missing) : `${count(first_missing)} to ${count(last_missing)}`;
  const skip = () => confirm('gaps/skip', { consumer, source, first_missing }, {
    title: 'Skip this gap', label: 'Skip', danger: true, body: h('p.subject.mono', `${topic} ${key}: ${missing}`),
    about: `This releases ${plural(held, 'held event')}. A missing one that comes later is parked.`,
  });
  const mono = (text) => h('span.mono.clip', { title: text }, text);
  return { key: `${consumer} ${source}`, cells: [mono(topic), mono(key), mono(consumer), missing, count(held), when(since), button('Skip', skip)] };
}

export function messagesPage({ root, query, live }) {
  const [parked, open] = [h('div', { id: 'parked' }), h('div', { id: 'gaps' })];
  root.append(
    heading('Messages', 'What could not be applied, and what waits for an earlier event.'),
    card('Parked', null, parked), card('Open gaps', null, open));
  function confirm(path, body, question) {
    const act = async () => {
      await post(path, body);
      toast(`${question.label}: done`);
      refresh();
    };
    ask({ ...question, act });
  }
  const refresh = live(async () => {
    const [{ messages, next_cursor }, { gaps }] = await Promise.all([get(withQuery('parked', { cursor: query.cursor, limit: 20 })), get('gaps')]);
    fill(parked,
      messages.length
        ? h('ul.parked', messages.map((message) => parkedItem(message, confirm)))
        : empty('inbox', 'Nothing is parked', h('p', 'A message that cannot be read or applied is kept here, to replay once its cause is fixed.')),
      pager((cursor) => withQuery('#/messages', { cursor }), query.cursor, next_cursor));
    fill(open, gaps.length
      ? table(['Topic', 'Key', 'Consumer', 'Missing', 'Held.number', 'Since.number', 'Action.number'], gaps.map((gap) => gapRow(gap, confirm)))
      : empty('check', 'No stream has a gap', h('p', 'An event that comes before its turn waits here until the missing one arrives or you skip it.')));
  }, 3000);
}
