// The addresses of the pages.

import { withQuery } from './api.js';

export const runLink = (id) => `#/runs/${id}`;
export const runsLink = (filter) => withQuery('#/runs', filter);
export const sagaLink = (saga) => `#/sagas/${saga}`;
