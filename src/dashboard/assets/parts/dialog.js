// Asks before anything is changed.

import { fill, h } from '../lib/dom.js';
import { capital } from '../lib/format.js';
import { notice } from './widgets.js';

/** Opens a dialog that closes once `act` has succeeded, and shows why if it has not. */
export function ask({ title, about, body, label, danger, act }) {
  const problem = h('div', { role: 'alert' });
  const confirm = h('button', { type: 'submit', class: danger ? 'danger' : 'primary' }, label);
  const dismiss = h('button', { type: 'button', onclick: () => dialog.close() }, 'Close');
  const fail = (error) => fill(problem, notice('failed', capital(error.message)));
  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await act();
      dialog.close();
    } catch (error) {
      fail(error);
      confirm.disabled = false;
    }
  }
  const dialog = h('dialog', { 'aria-labelledby': 'dialog-title' },
    h('form.stack', { onsubmit },
      h('h2', { id: 'dialog-title' }, title), h('p.muted', about), body, problem, h('footer', dismiss, confirm)));
  const closed = new AbortController();
  addEventListener('hashchange', () => dialog.close(), { signal: closed.signal });
  dialog.addEventListener('close', () => {
    closed.abort();
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
  return { confirm, fail };
}

export const field = (label, control, hint) =>
  h('label.field', h('span', label), control, hint && h('small.muted', hint));
