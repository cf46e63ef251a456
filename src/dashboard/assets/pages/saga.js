// One saga: where its open runs are, a form to start one, and its file.

import { Problem, definition, get } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { compact, count, plural } from '../lib/format.js';
import { parseExact } from '../lib/json.js';
import { runsLink } from '../lib/links.js';
import { yamlBlock } from '../parts/code.js';
import { statusTiles, total } from '../parts/counts.js';
import { diagram } from '../parts/diagram.js';
import { startForm } from '../parts/start-form.js';
import { card, heading, table } from '../parts/widgets.js';

const STATES = ['stuck', 'compensating', 'running'];

export function sagaPage({ root, name, live, watchStats }) {
  const [title, tiles, note, picture, busy, form, source] = Array.from({ length: 7 }, () => h('div'));
  let version, paint;

  async function show(saga) {
    const drawn = diagram(await definition(saga));
    if (!version) {
      root.append(title, tiles, h('div.halves',
        card('Steps', note, picture, busy),
        h('div.stack', form, card('Source', null, source))));
    }
    [version, paint] = [saga.version, drawn.paint];
    fill(title, heading(name, saga.description, h('a.button', { href: runsLink({ saga: name }) }, 'See its runs')));
    picture.replaceChildren(drawn.element);
    form.replaceChildren(startForm(saga));
    fill(source, yamlBlock(saga.source));
  }

  async function load() {
    const saga = (await get('sagas', { read: parseExact })).sagas.find(({ saga }) => saga === name);
    if (!saga) throw new Problem(404, `there is no saga “${name}”`);
    await show(saga);
  }

  live(async () => {
    if (!version) await load();
    const counts = await get(`sagas/${name}/steps`);
    if (counts.version !== version) await load();
    const steps = new Map(Object.entries(counts.steps));
    const orMore = counts.sampled ? '+' : '';
    paint((step) => {
      const here = steps.get(step);
      const status = here && STATES.find((state) => here[state]);
      return status && { status, badge: compact(total(here, STATES)) + orMore };
    });
    fill(note, h('span.muted', counts.sampled
      ? `A sample: the newest ${count(counts.examined)} of ${plural(counts.runs, 'run')} under way`
      : `${plural(counts.runs, 'run')} under way`));
    const row = ([step, here]) => ({ key: step, cells: [h('span.mono', step), ...STATES.map((state) => count(here[state]) + (here[state] ? orMore : ''))] });
    fill(busy, steps.size > 0 && table(['Step', 'Stuck.number', 'Compensating.number', 'Running.number'], [...steps].map(row)));
  }, 2000);
  watchStats((stats) => fill(tiles, statusTiles(Object.hasOwn(stats.sagas, name) ? stats.sagas[name] : {}, name)));
}
