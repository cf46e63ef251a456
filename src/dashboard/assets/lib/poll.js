// Keeps a page up to date at a small cost to the server.

/** A slow answer is followed by a pause this many times as long. */
const REST = 20;
const LONGEST_PAUSE = 30_000;

/**
 * Calls `refresh` now and then again, while the tab is visible, until `signal` aborts or
 * `refresh` returns false. `report` gets each round's error, or nothing if it went well.
 * Returns a function that refreshes at once.
 */
export function poll(refresh, { every, signal, report }) {
  let timer;
  let busy = false;
  let askedAgain = false;
  // The first round also reads what never changes, so its length says little.
  let rest = 0;

  async function round() {
    clearTimeout(timer);
    if (signal.aborted || document.hidden) return;
    askedAgain = busy;
    if (busy) return;
    busy = true;
    const began = performance.now();
    let goOn = true;
    try {
      goOn = (await refresh()) !== false;
      if (!signal.aborted) report();
    } catch (error) {
      goOn = !(error.status >= 400 && error.status < 429);
      if (!signal.aborted) report(error);
    }
    busy = false;
    const pause = Math.min(Math.max(every, (performance.now() - began) * rest), LONGEST_PAUSE);
    rest = REST;
    if (askedAgain || goOn) timer = setTimeout(round, askedAgain ? 0 : pause);
  }

  document.addEventListener('visibilitychange', round, { signal });
  round();
  return round;
}

/** Calls `draw` at a steady pace, for what changes with the time alone. */
export function tick(draw, every, signal) {
  const timer = setInterval(() => document.hidden || draw(), every);
  signal.addEventListener('abort', () => clearInterval(timer));
}
