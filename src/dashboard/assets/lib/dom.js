// Builds and updates the DOM. Strings only ever become text nodes and attribute values.

const HANDLERS = ['onclick', 'onchange', 'oninput', 'onsubmit', 'onpointermove', 'onpointerleave'];

function build(element, classes, attributes, children) {
  const names = [...classes, attributes.class].filter(Boolean);
  for (const [name, value] of Object.entries({ ...attributes, class: names.join(' ') || null })) {
    if (value === null || value === undefined || value === false) continue;
    if (HANDLERS.includes(name)) element[name] = value;
    // The content security policy refuses a style attribute, but not its properties.
    else if (name === 'style') Object.assign(element.style, value);
    else element.setAttribute(name, value === true ? '' : value);
  }
  element.append(...nodes(children));
  return element;
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child !== null && child !== undefined && child !== false && child !== '')
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}

function maker(create) {
  return (selector, ...rest) => {
    const [tag, ...classes] = selector.split('.');
    const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
    return build(create(tag), classes, attributes, rest);
  };
}

/** `h('a.button', {href}, 'text')`. The attributes may be left out. */
export const h = maker((tag) => document.createElement(tag));
export const svg = maker((tag) => document.createElementNS('http://www.w3.org/2000/svg', tag));

/**
 * Makes these the parent's children by changing what differs, so that focus, selection and
 * scrolling outlive a refresh. An element with `data-key` is only ever updated from its like.
 */
export function fill(parent, ...children) {
  const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ''}`;
  const wanted = nodes(children);
  const spare = Map.groupBy(parent.childNodes, identity);
  const kept = wanted.map((node) => spare.get(identity(node))?.shift());
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  let next = parent.firstChild;
  wanted.forEach((node, index) => {
    const placed = kept[index] ? update(kept[index], node) : node;
    if (placed === next) next = next.nextSibling;
    else parent.insertBefore(placed, next);
  });
}

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // Whether a <details> is open is the reader's choice.
    if (name === 'open' || value === old.getAttribute(name)) continue;
    if (name === 'style') old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  fill(old, [...fresh.childNodes]);
  return old;
}
