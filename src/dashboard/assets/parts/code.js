// JSON and saga files, coloured.

import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { pretty } from '../lib/json.js';
import { copyButton } from './widgets.js';

const SHOWN_CHARACTERS = 20_000;
const JSON_TOKENS = /(?<name>(?<=^ *)"(?:[^"\\]|\\.)*"(?=:))|(?<text>"(?:[^"\\]|\\.)*")|(?<value>-?\d[\d.eE+-]*|true|false|null)/gm;
const YAML_TOKENS = /(?<comment>(?<=^| )#.*)|(?<name>(?<=^[ -]*)[\w-]+(?=:))|(?<value>\$\{[^}\n]*\})/gm;

function coloured(text, tokens) {
  const parts = [];
  let end = 0;
  for (const match of text.slice(0, SHOWN_CHARACTERS).matchAll(tokens)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name]);
    parts.push(text.slice(end, match.index), h(`span.token-${kind}`, match[0]));
    end = match.index + match[0].length;
  }
  return [parts, text.slice(end)];
}

const block = (whole, content, note) =>
  h('div.code', copyButton('Copy', () => whole), h('pre', { tabindex: 0 }, content), note);

export function jsonBlock(value) {
  const text = pretty(value);
  const note = text.length > SHOWN_CHARACTERS &&
    h('p.muted', `The first ${count(SHOWN_CHARACTERS)} of ${count(text.length)} characters. Copy takes them all.`);
  return block(text, coloured(text.slice(0, SHOWN_CHARACTERS), JSON_TOKENS), note);
}

export const yamlBlock = (source) => block(source, coloured(source, YAML_TOKENS));
export const textBlock = (text) => block(text, text);
