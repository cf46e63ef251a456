// Signs in if need be, and shows the page that the address names.

import { get } from './lib/api.js';
import { h } from './lib/dom.js';
import { capital } from './lib/format.js';
import { poll } from './lib/poll.js';
import { identify } from './lib/session.js';
import { auditPage } from './pages/audit.js';
import { messagesPage } from './pages/messages.js';
import { overviewPage } from './pages/overview.js';
import { runPage } from './pages/run.js';
import { runsPage } from './pages/runs.js';
import { sagaPage } from './pages/saga.js';
import { sagasPage } from './pages/sagas.js';
import { signInPage } from './pages/sign-in.js';
import { stuckPage } from './pages/stuck.js';
import { empty } from './parts/widgets.js';
import { drawNavigation, prepareShell, reportTrouble, sectionLabel, showShell } from './shell.js';

/** By section: the page at `#/section`, and the one at `#/section/name`. */
const PAGES = new Map([
  ['', [overviewPage]],
  ['sagas', [sagasPage, sagaPage]],
  ['runs', [runsPage, runPage]],
  ['stuck', [stuckPage]],
  ['messages', [messagesPage]],
  ['audit', [auditPage]],
]);

let session = new AbortController();
let visit = new AbortController();
let stats = null;
let statsWatchers = [];
let refreshStats;

/** Ends all that the last page was doing, and gives the next one its place. */
function clearPage(title) {
  visit.abort();
  visit = new AbortController();
  statsWatchers = [];
  reportTrouble('page');
  document.title = `${title} · Sagamill`;
  const root = h('div.stack');
  document.getElementById('page').replaceChildren(root);
  return root;
}

function showMissing(root, what) {
  root.replaceChildren(h('section.card',
    empty('search', capital(what), h('p', 'Check the address. Finished runs are pruned after a time.'), h('a.button', { href: '#/' }, 'Go to the overview'))));
}

function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

function route() {
  const [path, search] = location.hash.slice(2).split(/\?(.*)/);
  const [section, name] = path.split('/').map(decode);
  const focused = document.querySelector('#page [name]:focus')?.name;
  const root = clearPage(name || (sectionLabel(section) ?? 'Not found'));
  const { signal } = visit;
  const report = (error) => (error?.status === 404 ? showMissing(root, error.message) : reportTrouble('page', error));
  const watchStats = (watcher) => {
    statsWatchers.push(watcher);
    if (stats) watcher(stats);
  };
  drawNavigation(section, stats);
  watchStats(() => drawNavigation(section, stats));
  const page = PAGES.get(section)?.[name ? 1 : 0] ?? (() => showMissing(root, 'there is no such page'));
  page({
    root, name, signal, watchStats, refreshStats,
    query: Object.fromEntries(new URLSearchParams(search)),
    live: (refresh, every) => poll(refresh, { every, signal, report }),
  });
  // A filter keeps the focus across the search that it causes.
  return [...root.querySelectorAll('[name]')].find((control) => control.name === focused);
}

function begin() {
  showShell(true);
  const { signal } = session;
  const readStats = async () => {
    stats = await get('stats');
    statsWatchers.forEach((watcher) => watcher(stats));
  };
  refreshStats = poll(readStats, { every: 2000, signal, report: (error) => reportTrouble('stats', error) });
  addEventListener('hashchange', () => {
    (route() ?? document.querySelector('main')).focus({ preventScroll: true });
    scrollTo(0, 0);
  }, { signal });
  addEventListener('signedout', askToSignIn, { signal });
  route();
}

function askToSignIn() {
  session.abort();
  stats = null;
  document.querySelector('dialog')?.close();
  reportTrouble('stats');
  showShell(false);
  signInPage({ root: clearPage('Sign in'), done: enter });
}

function enter() {
  session = new AbortController();
  const entered = new AbortController();
  const report = (error) => {
    reportTrouble('session', error?.status === 401 ? null : error);
    if (error && error.status !== 401) return;
    entered.abort();
    if (error) askToSignIn();
    else begin();
  };
  poll(identify, { every: 2000, signal: entered.signal, report });
}

prepareShell();
enter();
