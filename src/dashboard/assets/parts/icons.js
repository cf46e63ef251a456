// Line icons on a grid of 16.

import { svg } from '../lib/dom.js';

const RING = 'M14 8A6 6 0 1 1 2 8a6 6 0 0 1 12 0';
const PATHS = {
  overview: 'M1.5 8.5h3l2-5.5 3 10 2-4.5h3',
  sagas: 'M2 2h5v4H2zM9 10h5v4H9zM4.5 6v4a2 2 0 0 0 2 2H9',
  runs: 'M5.5 4H14M5.5 8H14M5.5 12H14M2 4h.5M2 8h.5M2 12h.5',
  alert: 'M8 2 14.5 13.5h-13zM8 6.5v3M8 11.5v.1',
  inbox: 'M2 9l1.8-6h8.4L14 9v4H2zM2 9h3.5l1 1.8h3l1-1.8H14',
  record: 'M3.5 2h9v12h-9zM6 5.5h4M6 8h4M6 10.5h2',
  check: 'M3 8.5 6.5 12 13 4.5',
  cross: 'M4 4l8 8M12 4l-8 8',
  undo: 'M5.5 2.5 2.5 5.5l3 3M2.5 5.5h7a4 4 0 0 1 0 8H6',
  retry: 'M13.5 8a5.5 5.5 0 1 1-1.8-4.1L13.5 5.5M13.5 2v3.5H10',
  play: 'M5 3l8 5-8 5z',
  clock: `${RING}M8 5v3l2 1.5`,
  ring: 'M12.5 8a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0',
  stop: `${RING}M3.8 3.8l8.4 8.4`,
  person: 'M10.7 5a2.7 2.7 0 1 1-5.4 0 2.7 2.7 0 0 1 5.4 0M3 14a5 4 0 0 1 10 0',
  search: 'M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0M10.5 10.5 14 14',
  copy: 'M6 6h7.5v7.5H6zM10 3.5v-1H2.5V10h1',
  theme: `${RING}M8 2v12M8 5l4.5-1M8 8l6-1M8 11l5-1`,
  leave: 'M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3',
};

export const icon = (name) =>
  svg('svg.icon', { viewBox: '0 0 16 16', 'aria-hidden': 'true' }, svg('path', { d: PATHS[name] }));
