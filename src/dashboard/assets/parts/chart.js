// A line chart over time, whose legend reads the latest point or the one under the pointer.

import { fill, h, svg } from '../lib/dom.js';
import { clock } from '../lib/format.js';

const [WIDTH, HEIGHT] = [600, 100];

/** The least of 2, 4, 6, 8 or 10 times a power of ten that holds the value. */
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 2)));
  return [2, 4, 6, 8, 10].map((factor) => factor * power).find((top) => top >= value);
}

/** The stretches of points that have a value. */
function stretches(points, name) {
  const found = [[]];
  for (const point of points) {
    if (typeof point[name] === 'number') found.at(-1).push(point);
    else if (found.at(-1).length) found.push([]);
  }
  return found.filter((stretch) => stretch.length);
}

/** `lines` are `{name, label, tone}`. Returns the element, and `show` to give it points. */
export function chart(title, lines, format) {
  const element = h('section.card.chart');
  let points = [];
  let pointer = null;

  function follow(event) {
    const box = event.currentTarget.getBoundingClientRect();
    pointer = event.type === 'pointerleave' ? null : (event.clientX - box.left) / box.width;
    draw();
  }

  function draw() {
    const end = points.at(-1)?.at ?? Date.now();
    const start = Math.min(points[0]?.at ?? end, end - 60_000);
    const top = ceiling(Math.max(0, ...points.flatMap((point) => lines.map(({ name }) => point[name] ?? 0))));
    const x = (point) => (((point.at - start) / (end - start)) * WIDTH).toFixed(1);
    const y = (value) => (HEIGHT - (value / top) * HEIGHT).toFixed(1);
    const pointed = pointer === null ? null : points.find((point) => x(point) >= pointer * WIDTH);
    const shapes = ({ name, tone }) => stretches(points, name).map((stretch) => {
      const d = `M${stretch.map((point) => `${x(point)} ${y(point[name])}`).join('L')}h0`;
      return svg('g', { 'data-tone': tone },
        svg('path.area', { d: `${d}V${HEIGHT}H${x(stretch[0])}z` }), svg('path.line', { d }));
    });
    const reading = ({ name, label, tone }) => {
      const value = (pointed ?? points.at(-1))?.[name];
      return h('span.legend', { 'data-tone': tone }, label, h('b', typeof value === 'number' ? format(value) : '–'));
    };
    const box = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: 'none', role: 'img', 'aria-label': title };
    fill(element,
      h('header', h('h2', title), h('div.tools', pointed && h('span.muted', clock(pointed.at)), lines.map(reading))),
      h('div.plot',
        h('div.y-axis', [top, top / 2, 0].map((value) => h('span', format(value)))),
        svg('svg', { ...box, onpointermove: follow, onpointerleave: follow },
          svg('path.grid', { d: [0, HEIGHT / 2, HEIGHT].map((level) => `M0 ${level}H${WIDTH}`).join('') }),
          lines.map(shapes),
          pointed && svg('path.cursor', { d: `M${x(pointed)} 0V${HEIGHT}` })),
        h('div.x-axis', [start, (start + end) / 2, end].map((at) => h('span', clock(at))))));
  }

  return { element, show: (latest) => { points = latest; draw(); } };
}
