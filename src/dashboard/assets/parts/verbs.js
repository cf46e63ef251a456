// The operators' verbs, for one run or for the runs that share a cause.

import { get, post, withQuery } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { capital, count, plural } from '../lib/format.js';
import { parseExact } from '../lib/json.js';
import { runLink } from '../lib/links.js';
import { needs } from '../lib/session.js';
import { ask, field } from './dialog.js';
import { icon } from './icons.js';
import { notice, toast } from './widgets.js';

const VERBS = {
  retry: { label: 'Retry', icon: 'retry', about: 'Sends the stuck command again now, with a fresh set of attempts.' },
  'give-up': { label: 'Give up', icon: 'cross', about: 'Asks the participant for a definite answer to the open command without running it.' },
  resolve: { label: 'Resolve', icon: 'check', forcible: true, about: 'Says that the step was settled by hand. The run goes on from there.' },
  abandon: { label: 'Abandon', icon: 'stop', forcible: true, danger: true, about: 'Ends the run as it stands and frees its key. Nothing more is done or undone.' },
  cancel: { label: 'Cancel run', icon: 'undo', danger: true, about: 'Stops the run and undoes what it has done, in reverse order.' },
};

export const REPAIRS = ['retry', 'give-up', 'resolve', 'abandon'];

export function verbButton(verb, onclick) {
  const attributes = { type: 'button', 'data-key': verb, 'data-verb': verb, title: VERBS[verb].about, onclick };
  return h('button', { ...attributes, class: verb === 'retry' && 'primary', ...needs('operate') },
    icon(VERBS[verb].icon), VERBS[verb].label);
}

function orderFields(offerForce, onchange) {
  const note = h('input', { name: 'note', autocomplete: 'off', autofocus: true });
  const force = h('input', { type: 'checkbox', name: 'force', onchange });
  return {
    read: () => ({ note: note.value || undefined, force: force.checked }),
    controls: [
      field('Why', note, 'Optional. It is recorded with your name.'),
      offerForce && h('label.check', force,
        h('span', h('b', 'Force. '), 'Do not wait for an unanswered command, though it could still take effect.')),
    ],
  };
}

/** `needsForce`: a command is unanswered, so the verb is refused without force. */
export function orderRun(verb, run, { needsForce, done }) {
  const { label, about, danger } = VERBS[verb];
  const fields = orderFields(needsForce);
  const data = h('textarea.mono', { name: 'data', rows: 3, placeholder: '{}', spellcheck: 'false' });
  async function act() {
    const reply = data.value.trim() ? parseExact(data.value) : undefined;
    await post(`runs/${run.id}/${verb}`, { ...fields.read(), data: reply });
    toast(`${label}: done`);
    done();
  }
  const body = [
    h('p.subject', h('b', run.saga), ' ', h('span.mono', run.key)),
    fields.controls,
    verb === 'resolve' && field('Reply data', data, 'Optional JSON, which later steps see as the step’s reply.'),
  ];
  ask({ title: label, about, body, label, danger, act });
}

const runList = (runs, remark) =>
  h('ul.preview', { tabindex: 0 }, runs.map((run) =>
    h('li', h('a.mono', { href: runLink(run.id) }, run.key), h('span.muted', remark(run)))));

/** Shows the runs that the verb would touch, and then sends exactly those. */
export function orderCause(verb, { saga, step, kind, code }, done) {
  const { label, about, danger, forcible } = VERBS[verb];
  const preview = h('div.stack', { 'aria-live': 'polite' }, h('p.muted', 'Looking for the runs…'));
  const fields = orderFields(forcible, () => look());
  let touched = [];

  async function look() {
    const { force } = fields.read();
    dialog.confirm.disabled = true;
    try {
      const { runs, more } = await get(withQuery(`stuck/${verb}`, { saga, step, kind, code, force }));
      if (force !== fields.read().force) return;
      touched = runs.filter((run) => !run.refusal);
      const refused = runs.filter((run) => run.refusal);
      fill(preview,
        h('p', h('b', `This touches ${plural(touched.length, 'run')}`), ` of ${saga}`, step && ` stuck at ${step}`, '.',
          more && ' More may share the cause: repeat it for those.'),
        touched.length > 0 && runList(touched, (run) => run.id.slice(-8)),
        refused.length > 0 && notice('compensating', `It leaves out ${plural(refused.length, 'run')}: ${refused[0].refusal}.`));
      fill(dialog.confirm, `${label} ${plural(touched.length, 'run')}`);
      dialog.confirm.disabled = touched.length === 0;
    } catch (error) {
      dialog.fail(error);
    }
  }

  async function act() {
    const order = { ...fields.read(), cause: { saga, step, kind, code }, runs: touched.map((run) => run.id) };
    const { applied, refused } = await post(`stuck/${verb}`, order);
    const rest = refused.length ? ` ${count(refused.length)} left out. ${capital(refused[0].refusal)}.` : '';
    toast(`${label}: done for ${plural(applied.length, 'run')}.${rest}`);
    done();
  }

  const dialog = ask({ title: `${label} in bulk`, about, body: [preview, fields.controls], label, danger, act });
  look();
}
