// Trades a token for a session.

import { fill, h } from '../lib/dom.js';
import { capital } from '../lib/format.js';
import { signIn } from '../lib/session.js';
import { field } from '../parts/dialog.js';
import { notice } from '../parts/widgets.js';

export function signInPage({ root, done }) {
  const token = h('input', { type: 'password', name: 'token', required: true, autocomplete: 'current-password' });
  const problem = h('div', { role: 'alert' });
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await signIn(token.value);
      done();
    } catch (error) {
      fill(problem, notice('failed', capital(error.message)));
      token.select();
    }
  }
  root.append(h('form.card.stack.sign-in', { onsubmit },
    h('span.brand', h('img', { src: 'assets/icon.svg', alt: '', width: 26, height: 26 }), 'Sagamill'),
    h('h1', 'Sign in'),
    field('Token', token, ['The secret of a token in ', h('code', 'SAGAMILL_TOKEN'), ', without its name and role.']),
    problem,
    h('button.primary', { type: 'submit' }, 'Sign in')));
  token.focus();
}
