// Numbers and times as people read them.

const whole = new Intl.NumberFormat('en');
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const count = (number) => whole.format(number);
export const compact = (number) => short.format(number);
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(ms) {
  if (ms < 999.5) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 9950) return `${(ms / 1000).toFixed(1)} s`;
  return seconds(Math.round(ms / 1000));
}

export function seconds(total) {
  const units = [[86400, 'd', 3600, 'h'], [3600, 'h', 60, 'min'], [60, 'min', 1, 's']];
  const [size, name, smaller, smallerName] = units.find(([size]) => total >= size) ?? [1, 's', 1];
  const rest = Math.floor((total % size) / smaller);
  return `${Math.floor(total / size)} ${name}${rest ? ` ${rest} ${smallerName}` : ''}`;
}

export function ago(ms) {
  if (ms < 2000) return 'just now';
  return `${seconds(Math.floor(ms / 1000)).split(' ', 2).join(' ')} ago`;
}

const clockOptions = { hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23' };
export const clock = new Intl.DateTimeFormat('en', clockOptions).format;
export const fineClock = new Intl.DateTimeFormat('en', { ...clockOptions, fractionalSecondDigits: 3 }).format;
export const dateTime = new Intl.DateTimeFormat('en', { ...clockOptions, month: 'short', day: 'numeric', year: 'numeric' }).format;

/** `ship[3]` is an item of the step `ship`. */
export const stepOf = (label) => label.split('[')[0];
