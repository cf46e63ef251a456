// Starts a run, from fields made of the input schema or from JSON as it is typed.

import { post } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { capital } from '../lib/format.js';
import { isObject, parseExact, pretty } from '../lib/json.js';
import { runLink } from '../lib/links.js';
import { needs } from '../lib/session.js';
import { field } from './dialog.js';
import { icon } from './icons.js';
import { card, choice, notice } from './widgets.js';

function typeOf(value) {
  if (typeof value === 'number' || JSON.isRawJSON(value)) return 'number';
  return ['string', 'boolean'].includes(typeof value) ? typeof value : 'JSON';
}

/** One property's control. `read` gives undefined while it is left empty. */
function property(name, schema, value, isRequired) {
  const stated = typeof schema.type === 'string' ? schema.type : null;
  const type = stated ?? typeOf(value ?? schema.default);
  const options = schema.enum ?? (type === 'boolean' ? [true, false] : null);
  // A text box would change a value of another type, and drop line breaks.
  const isText = !options && type === 'string' && typeof (value ?? '') === 'string' && value !== null && !/[\r\n]/.test(value ?? '');
  const written = (shown) => (shown === undefined ? '' : isText ? shown : pretty(shown));
  const attributes = { name, autocomplete: 'off', spellcheck: 'false', 'aria-required': String(isRequired), placeholder: written(schema.default) };
  let control;
  if (options) {
    const texts = new Set(['', ...options.map(written), written(value)]);
    const unquoted = (text) => text.replace(/^"(.*)"$/, '$1');
    const unset = schema.default === undefined ? '' : `the default: ${unquoted(written(schema.default))}`;
    control = h('select', attributes, [...texts].map((text) => h('option', { value: text }, text ? unquoted(text) : unset)));
  } else {
    const isLine = isText || type === 'number' || type === 'integer';
    control = isLine ? h('input', attributes) : h('textarea.mono', { ...attributes, rows: 3 });
  }
  control.value = written(value);
  function read() {
    if (control.value === '') return value === '' ? '' : undefined;
    try {
      return isText ? control.value : parseExact(control.value);
    } catch {
      const expected = control.tagName === 'INPUT' ? 'a number' : 'JSON';
      throw Object.assign(new Error(`the field ${name} should be ${expected}`), { field: `/${name}` });
    }
  }
  const label = [h('span.mono', name), h('small.muted', ` ${type}${isRequired ? ', required' : ''}`)];
  return { name, read, element: field(label, control, schema.description) };
}

function fieldsEditor(schema, input) {
  const [schemas, values] = [schema?.properties ?? {}, input].map((each) => new Map(Object.entries(each)));
  const required = schema?.required ?? [];
  const properties = [...new Set([...schemas.keys(), ...required, ...values.keys()])].map((name) =>
    property(name, schemas.get(name) ?? {}, values.get(name), required.includes(name)));
  return {
    elements: properties.map(({ element }) => element),
    text: () => pretty(Object.fromEntries(properties.map(({ name, read }) => [name, read()]))),
  };
}

function jsonEditor(text) {
  const control = h('textarea.mono', { name: 'json', rows: 12, spellcheck: 'false' }, text);
  return { elements: [field('Input', control)], text: () => control.value };
}

export function startForm(saga) {
  const [modes, editing, problem] = [h('div'), h('div.stack'), h('div', { role: 'alert' })];
  const submit = h('button.primary', { type: 'submit', ...needs('start') }, icon('play'), 'Start run');
  let editor = jsonEditor(pretty(saga.example ?? {}));
  let sent = {};

  function edit(mode) {
    const text = editor.text();
    const input = mode === 'Form' && parseExact(text);
    if (mode === 'Form' && !isObject(input)) throw new Error('only a JSON object can be shown as a form');
    editor = mode === 'Form' ? fieldsEditor(saga.input, input) : jsonEditor(text);
    editing.replaceChildren(...editor.elements);
    fill(modes, choice('Edit as', ['Form', 'JSON'], mode, (chosen) => attempt(() => edit(chosen))));
  }

  async function start() {
    const body = editor.text();
    // The same input sent again, after an answer was lost, must not start a second run.
    if (body !== sent.body) sent = { body, key: crypto.getRandomValues(new Uint32Array(4)).join('-') };
    const headers = { 'idempotency-key': sent.key };
    location.hash = runLink((await post(`sagas/${saga.saga}/runs`, body, { headers })).id);
  }

  async function attempt(action) {
    const controls = [...editing.querySelectorAll('[name]')];
    controls.forEach((control) => control.removeAttribute('aria-invalid'));
    fill(problem);
    try {
      await action();
    } catch (error) {
      fill(problem, notice('failed', capital(error.message)));
      const atFault = controls.find((control) => control.name === error.field?.split('/')[1]);
      atFault?.setAttribute('aria-invalid', 'true');
      atFault?.focus();
    }
  }

  const example = saga.example ?? {};
  edit(isObject(example) && fieldsEditor(saga.input, example).elements.length ? 'Form' : 'JSON');
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(start);
  };
  return card('Start a run', modes, h('form.stack.padded', { id: 'start', onsubmit }, editing, problem, h('footer', submit)));
}
