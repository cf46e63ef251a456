// The small pieces that pages are made of.

import { now } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { ago, dateTime } from '../lib/format.js';
import { icon } from './icons.js';

export const STATUSES = ['queued', 'running', 'compensating', 'stuck', 'completed', 'compensated', 'abandoned'];

const ICONS = {
  queued: 'clock', running: 'play', compensating: 'undo', stuck: 'alert', completed: 'check',
  compensated: 'undo', abandoned: 'stop', succeeded: 'check', rejected: 'cross', unknown: 'alert',
  failed: 'alert', resolved: 'person', waiting: 'clock', skipped: 'stop',
};

/** A status is told by shape as well as by colour. */
export const mark = (status) =>
  h('span.mark', { 'data-tone': status, role: 'img', 'aria-label': status }, icon(ICONS[status] ?? 'ring'));

export const pill = (status) => h('span.pill', { 'data-tone': status }, icon(ICONS[status] ?? 'ring'), status);

export const heading = (title, about, ...tools) =>
  h('header.heading', h('div', h('h1', title), about && h('p.muted', about)), h('div.tools', tools));

export const card = (title, tools, ...body) =>
  h('section.card', h('header', h('h2', title), h('div.tools', tools)), body);

export const empty = (name, title, ...advice) =>
  h('div.empty', h('span.emblem', icon(name)), h('h2', title), advice);

export const notice = (tone, ...text) => h('p.notice', { 'data-tone': tone }, text);

export function when(timestamp) {
  const at = Date.parse(timestamp);
  return h('time', { datetime: timestamp, title: dateTime(at) }, ago(now() - at));
}

/** On a narrow screen each row becomes a block, whose cells take their labels from the columns. */
export function table(columns, rows) {
  const names = columns.map((column) => column.split('.'));
  const line = ({ key, cells }) =>
    h('tr', { 'data-key': key }, cells.map((cell, index) =>
      h('td', { 'data-label': names[index][0], class: names[index][1] }, cell)));
  const head = names.map(([name, kind]) => h('th', { scope: 'col', class: kind }, name));
  return h('div.scroll', h('table', h('thead', h('tr', head)), h('tbody', rows.map(line))));
}

export const facts = (pairs) =>
  h('dl.facts', pairs.filter(Boolean).map(([name, ...value]) => h('div', h('dt', name), h('dd', value))));

/** Buttons of which one is pressed. */
export function choice(label, options, chosen, choose) {
  const button = (option) =>
    h('button', { type: 'button', 'aria-pressed': String(option === chosen), onclick: () => choose(option) }, option);
  return h('div.choice', { role: 'group', 'aria-label': label }, options.map(button));
}

/** Links to the start of a list and to its next page. */
export function pager(link, cursor, next) {
  if (!cursor && !next) return null;
  return h('nav.pager', { 'aria-label': 'Pages' },
    cursor && h('a.button', { href: link() }, 'First page'),
    next && h('a.button', { href: link(next), rel: 'next' }, 'Next page'));
}

export function toast(text) {
  const shown = h('p.toast', text);
  document.getElementById('toasts').append(shown);
  setTimeout(() => shown.remove(), 5000);
}

export function copyButton(label, text) {
  // The clipboard exists only on HTTPS and on loopback.
  if (!navigator.clipboard) return null;
  const onclick = () => navigator.clipboard.writeText(text()).then(() => toast('Copied'), () => toast('The browser refused to copy'));
  return h('button.quiet', { type: 'button', 'aria-label': label, title: label, onclick }, icon('copy'));
}
