// The JSON API. Paths are relative, so that a proxy may serve everything under a prefix.

/** A problem document, or with status 0 no answer at all. */
export class Problem extends Error {
  constructor(status, detail, field) {
    super(detail);
    Object.assign(this, { status, field });
  }
}

let clockOffset = 0;

/** The server's time, to which every timestamp refers. */
export const now = () => Date.now() + clockOffset;

function followClock(response) {
  const offset = Date.parse(response.headers.get('date')) + 500 - Date.now();
  // The header counts whole seconds, so only a clock that is plainly wrong is corrected.
  if (Math.abs(offset - clockOffset) > 3000) clockOffset = offset;
}

/** `body` is a value, or JSON text to send as it is. `read` turns the answer's text into a value. */
export async function call(method, path, { body, headers, read = JSON.parse, signal } = {}) {
  let response, text;
  try {
    response = await fetch(`v1/${path}`, {
      method,
      signal: AbortSignal.any([signal, AbortSignal.timeout(60_000)].filter(Boolean)),
      cache: 'no-store',
      headers: { ...(body === undefined ? {} : { 'content-type': 'application/json' }), ...headers },
      body: typeof body === 'object' ? JSON.stringify(body) : body,
    });
    text = await response.text();
  } catch {
    throw new Problem(0, 'Sagamill is not answering');
  }
  followClock(response);
  if (response.ok) return text ? read(text) : null;
  if (response.status === 401 && path !== 'session') dispatchEvent(new Event('signedout'));
  const isProblem = response.headers.get('content-type')?.includes('json');
  const { detail, field } = isProblem ? JSON.parse(text) : {};
  throw new Problem(response.status, detail ?? `the server answered ${response.status}`, field);
}

export const get = (path, options) => call('GET', path, options);
export const post = (path, body, options) => call('POST', path, { body, ...options });

/** The path with those parameters that have a value. */
export function withQuery(path, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return query.size ? `${path}?${query}` : path;
}

const definitions = new Map();

/** A version never changes, so it is asked for once. */
export async function definition({ saga, version }) {
  if (!definitions.has(version)) {
    const path = `sagas/${saga}/versions/${version}`;
    const [described, diagram] = await Promise.all([get(path), get(`${path}/diagram`, { read: String })]);
    definitions.set(version, { ...described, diagram });
  }
  return definitions.get(version);
}
