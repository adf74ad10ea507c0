// Builds DOM nodes and updates the page's nodes in place, so that focus, selection and scroll position survive.

const SVG_TAGS = new Set(["svg", "path", "line"]);
const HANDLERS = [
  "onclick",
  "oninput",
  "onchange",
  "onsubmit",
  "onkeydown",
  "onpointermove",
  "onpointerleave",
  "onblur",
];

/** Builds an element: h("a.quiet", {href}, ...children). Strings become text; `key` identifies it across redraws. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined || value === null || value === false) continue;
    if (name === "key" || HANDLERS.includes(name)) node[name] = value;
    else if (name === "class") classes.push(value);
    else if (name === "style") for (const entry of Object.entries(value)) node.style.setProperty(...entry);
    else node.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) node.setAttribute("class", classes.join(" "));
  node.append(...nodes(children));
  return node;
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}

/** Updates the children of `parent` to match these. */
export function draw(parent, ...children) {
  const focused = document.activeElement;
  updateChildren(parent, nodes(children));
  // Moving a node blurs it.
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

const identity = (node) => `${node.nodeName} ${node.key ?? ""}`;

function updateChildren(parent, wanted) {
  const present = new Map();
  for (const node of parent.childNodes) {
    const like = present.get(identity(node));
    if (like) like.push(node);
    else present.set(identity(node), [node]);
  }
  const kept = wanted.map((node) => update(present.get(identity(node))?.shift(), node));
  for (const node of [...present.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(node, wanted) {
  if (!node) return wanted;
  if (node instanceof Text) {
    if (node.data !== wanted.data) node.data = wanted.data;
    return node;
  }
  for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) === value) continue;
    // The Content-Security-Policy forbids the style attribute, but not the object behind it.
    if (name === "style") node.style.cssText = value;
    else node.setAttribute(name, value);
  }
  for (const name of HANDLERS) if (node[name] !== wanted[name]) node[name] = wanted[name];
  updateChildren(node, [...wanted.childNodes]);
  return node;
}
