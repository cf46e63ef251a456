// What surrounds every page: navigation, the account, the theme, and trouble with the server.

import { fill, h } from './lib/dom.js';
import { capital, compact } from './lib/format.js';
import { caller, signOut } from './lib/session.js';
import { icon } from './parts/icons.js';
import { notice, toast } from './parts/widgets.js';

const SECTIONS = [
  ['', 'Overview', 'overview'],
  ['sagas', 'Sagas', 'sagas'],
  ['runs', 'Runs', 'runs'],
  ['stuck', 'Stuck', 'alert', (stats) => stats.runs.stuck],
  ['messages', 'Messages', 'inbox', (stats) => stats.parked + stats.gaps],
  ['audit', 'Audit', 'record'],
];
const THEME = 'sagamill-theme';

const byId = (id) => document.getElementById(id);
const root = document.documentElement;

function switchTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  root.dataset.theme = (root.dataset.theme || system) === 'dark' ? 'light' : 'dark';
  // Back at the system's choice, it follows the system again.
  if (root.dataset.theme === system) root.dataset.theme = '';
  localStorage.setItem(THEME, root.dataset.theme);
}

export function prepareShell() {
  root.dataset.theme = localStorage.getItem(THEME) ?? '';
  byId('skip').onclick = () => document.querySelector('main').focus();
}

export function showShell(isShown) {
  document.querySelector('aside').hidden = !isShown;
  if (!isShown) return;
  const tool = (name, label, onclick) => h('button.quiet', { type: 'button', 'aria-label': label, title: label, onclick }, icon(name));
  const leave = () => signOut().then(() => dispatchEvent(new Event('signedout')), (error) => toast(error.message));
  fill(byId('account'),
    h('span.clip', caller.signed_in ? [h('b', caller.name), h('span.muted', ` ${caller.role}`)] : h('span.muted', 'Open access')),
    tool('theme', 'Switch between light and dark', switchTheme),
    caller.signed_in && tool('leave', 'Sign out', leave));
}

export function drawNavigation(current, stats) {
  fill(byId('pages'), SECTIONS.map(([section, label, name, attention]) => {
    const number = stats && attention?.(stats);
    return h('a', { href: `#/${section}`, 'aria-current': section === current && 'page' },
      icon(name), label, number > 0 && h('span.pill', { 'data-tone': 'stuck' }, compact(number)));
  }));
}

export const sectionLabel = (section) => SECTIONS.find(([name]) => name === section)?.[1];

const troubles = new Map();

/** Each source has an error or none, and the first of them is shown. */
export function reportTrouble(source, error) {
  if (error) troubles.set(source, error);
  else troubles.delete(source);
  // Only a problem from the server has a status. Anything else is a fault in the dashboard.
  if (error && error.status === undefined) console.error(error);
  const [first] = troubles.values();
  fill(byId('trouble'), first && notice('failed', icon('alert'), h('b', `${capital(first.message)}.`), 'What is shown may be out of date.'));
}
