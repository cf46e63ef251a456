// JSON whose numbers keep their digits, which a JavaScript number would round.

export function parseExact(text) {
  const keep = (_, value, { source }) =>
    typeof value === 'number' && String(value) !== source ? JSON.rawJSON(source) : value;
  return JSON.parse(text, keep);
}

export const pretty = (value) => JSON.stringify(value, null, 2);

export const isObject = (value) =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);
