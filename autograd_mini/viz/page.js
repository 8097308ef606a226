"use strict";
const one = (selector) => document.querySelector(selector);
const all = (selector) => document.querySelectorAll(selector);
const nodes = JSON.parse(one("#nodes").textContent);
const svg = one("main svg");
const shapeOf = (node) => svg.getElementById(node.id);

// The panel. Text goes in by textContent only, so a name is never markup.

function add(parent, tag, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

function heatmap(panel, title, { cells, columns, caption }) {
  const values = cells.map(Number);
  const largest = Math.max(0, ...values.filter(Number.isFinite).map(Math.abs));
  const short = (value) =>
    value && Math.abs(Math.log10(Math.abs(value)) - 0.5) > 3.5
      ? value.toExponential(1)
      : String(Number(value.toPrecision(3)));
  add(panel, "h3", title);
  const grid = add(panel, "div");
  grid.className = "heatmap";
  const roomy = columns <= 6 && values.length <= 12 * columns;
  grid.style.gridTemplateColumns = `repeat(${columns}, minmax(0, ${roomy ? 70 : 16}px))`;
  for (const value of values) {
    const cell = add(grid, "div", roomy ? short(value) : "");
    const finite = Number.isFinite(value);
    const hue = value < 0 ? "0 114 178" : "230 130 0";
    cell.title = value;
    cell.style.background = finite ? `rgb(${hue} / ${0.75 * Math.abs(value / largest || 0)})` : "black";
    cell.style.color = finite ? "" : "white";
  }
  if (values.length > 1) add(panel, "p", `${caption}. Blue −${short(largest)} to orange +${short(largest)}.`);
}

function choose(node) {
  for (const other of nodes) shapeOf(other).classList.toggle("chosen", other === node);
  const panel = one("aside");
  panel.replaceChildren();
  add(panel, "h2", node.title);
  add(panel, "p", [node.role, ...node.facts].join(" · "));
  if (node.value) heatmap(panel, "Value", node.value);
  if (node.grad) heatmap(panel, "Gradient", node.grad);
  const section = (title, text) => text && add(panel, "h3", title) && add(panel, "pre", text);
  node.rules.forEach((rule, index) =>
    section(node.rules.length > 1 ? `Derivative rule for input ${index + 1}` : "Derivative rule", rule));
  section("Made by", node.line);
  section("Folded inside", node.members.join("\n"));
}

// Stepping: each op in the order in which it ran, and then each op's rule in reverse.

const ops = nodes.filter((node) => !node.leaf);
const steps = [...ops, ...ops.filter((node) => node.differentiated).reverse()];
let position = -1; // shows everything

function go(wanted) {
  position = Math.max(-1, Math.min(wanted, steps.length - 1));
  const done = position < 0 ? steps : steps.slice(0, position + 1);
  const computed = new Set(done.slice(0, ops.length));
  const passedBack = new Set(done.slice(ops.length));
  for (const node of nodes) {
    shapeOf(node).classList.toggle("waiting", !node.leaf && !computed.has(node));
    for (const [way, reached] of [["forward", computed], ["backward", passedBack]])
      for (const edge of all(`.${way}.to-${node.id}`)) edge.classList.toggle("waiting", !reached.has(node));
  }
  // A gradient is whole once every op that used the tensor has passed its share back.
  const owed = new Set(ops.filter((op) => !passedBack.has(op)).flatMap((op) => op.sources));
  for (const node of nodes) {
    const known = position < 0 || (position >= ops.length && !owed.has(node.id));
    shapeOf(node).classList.toggle("no-gradient-yet", !known);
  }
  one("#status").textContent = position < 0 ? "" : position < ops.length
    ? `Forward ${position + 1} of ${ops.length}: ${steps[position].title}`
    : `Backward ${position + 1 - ops.length} of ${steps.length - ops.length}: ${steps[position].title}`;
  if (position >= 0) {
    choose(steps[position]);
    reveal(shapeOf(steps[position]));
  }
}

// Panning and zooming move the picture's viewBox.

const view = svg.viewBox.baseVal;
const whole = svg.getAttribute("viewBox");
const inPicture = (x, y) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM().inverse());

function pan(right, down) {
  const scale = svg.getScreenCTM().a;
  view.x -= right / scale;
  view.y -= down / scale;
}

function zoom(factor, at = { x: view.x + view.width / 2, y: view.y + view.height / 2 }) {
  const scale = svg.getScreenCTM().a / factor;
  if ((scale > 20 && factor < 1) || (scale < 0.05 && factor > 1)) return;
  view.x = at.x + (view.x - at.x) * factor;
  view.y = at.y + (view.y - at.y) * factor;
  view.width *= factor;
  view.height *= factor;
}

function reveal(shape) {
  const inner = shape.getBoundingClientRect(), outer = svg.getBoundingClientRect();
  const shift = (low, high) => Math.max(outer[low] - inner[low], 0) + Math.min(outer[high] - inner[high], 0);
  pan(shift("left", "right"), shift("top", "bottom"));
}

let pointer = null;
svg.onpointerdown = (event) => (pointer = event);
window.onpointermove = (event) => {
  if (!pointer) return;
  pan(event.clientX - pointer.clientX, event.clientY - pointer.clientY);
  pointer = event;
};
window.onpointerup = window.onpointercancel = () => (pointer = null);
svg.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(event.deltaY / 500), inPicture(event.clientX, event.clientY));
}, { passive: false });

// Buttons and keys.

const actions = {
  previous: () => go(position - 1),
  next: () => go(position + 1),
  forward: () => go(0),
  backward: () => steps.length > ops.length && go(ops.length),
  all: () => { go(-1); svg.setAttribute("viewBox", whole); },
};
const keys = {
  ArrowLeft: actions.previous, ArrowRight: actions.next, f: actions.forward, b: actions.backward,
  Escape: actions.all, "+": () => zoom(0.8), "=": () => zoom(0.8), "-": () => zoom(1.25),
};
for (const [id, action] of Object.entries(actions)) one(`#${id}`).onclick = action;
one("#backward").disabled = steps.length === ops.length;
document.onkeydown = (event) => {
  if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  keys[event.key]();
};
for (const title of all("main title")) title.remove(); // Graphviz's tooltips are its own ids
for (const node of nodes) {
  shapeOf(node).tabIndex = 0;
  shapeOf(node).onclick = () => choose(node);
  shapeOf(node).onkeydown = (event) => event.key === "Enter" && choose(node);
}
