// The server's picture of a definition, with a status and a badge on each step.

import { h } from '../lib/dom.js';

/** Returns the element, and `paint`, which asks `look` for each step's `{status, badge}`. */
export function diagram(definition) {
  // The policy refuses the picture's own style sheet, which the page links to instead.
  const markup = definition.diagram.replace(/<style>[^]*?<\/style>/, '');
  const picture = new DOMParser().parseFromString(markup, 'image/svg+xml').documentElement;
  // It may shrink a little to fit, and past that it scrolls.
  picture.style.minWidth = `${picture.getAttribute('width') * 0.72}px`;
  const element = h('div.diagram', { tabindex: 0, role: 'group', 'aria-label': 'Diagram' }, picture);

  function paint(look) {
    for (const step of picture.querySelectorAll('.step')) {
      const { status, badge } = look(step.dataset.step) ?? {};
      if (status) step.dataset.status = status;
      else delete step.dataset.status;
      step.querySelector('.badge').textContent = badge ?? '';
    }
  }

  return { element, paint };
}
