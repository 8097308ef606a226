// What the reader can do, and the keys and buttons that do it.

let selected = null;
let downwards = data.direction ? data.direction === "TB" : shownIn(root).length > 60;

function mark() {
  markPicture(selected);
  markOutline(selected);
  fillPanel(selected);
  const all = steps();
  const now = stepNow(all);
  const same = all.filter(({ pass }) => pass === clock.pass);
  const pass = clock.pass === "forward" ? "Forward" : "Backward";
  one("#status").textContent =
    now < 0
      ? ""
      : `${pass} ${same.indexOf(all[now]) + 1} of ${same.length}: ${all[now].card.title}`;
}

/** Draw again after boxes were opened or closed, with `anchor` staying where it was. */
function redraw(anchor) {
  const before = drawn.places.get(anchor);
  const hadFocus = picture.contains(document.activeElement);
  drawPicture(downwards);
  drawOutline();
  const after = drawn.places.get(anchor);
  if (before && after) {
    const [from, to] = [before, after].map((place) => onCanvas(place.frame ?? place));
    const across = (start, size) => from[start] + from[size] / 2 - to[start] - to[size] / 2;
    pan(
      ...(downwards
        ? [across("x", "width"), from.y - to.y]
        : [from.x - to.x, across("y", "height")]),
    );
  }
  if (hadFocus) drawn.elements.get(anchor)?.focus({ preventScroll: true });
}

/** Select a vertex, opening the boxes around it. The focus follows, so that only one node glows. */
function select(vertex) {
  selected = vertex;
  const closed = vertex ? around(vertex).filter((box) => !box.open) : [];
  for (const box of closed) box.open = true;
  if (closed.length) redraw(closed[0]);
  if (picture.contains(document.activeElement)) {
    if (vertex) drawn.elements.get(vertex).focus({ preventScroll: true });
    else document.activeElement.blur();
  }
  mark();
}

function goTo(vertex) {
  if (!vertex) return;
  const wasHidden = !drawn.places.has(vertex);
  select(vertex);
  if (camera.scale < LEGIBLE / 2) zoom(LEGIBLE / camera.scale, [0, 0]);
  if (wasHidden) aimAt(drawn.places.get(vertex));
  reveal(vertex);
}

function toggle(box) {
  if (!box?.members) return;
  box.open = !box.open;
  selected = box;
  redraw(box);
  // A box is one step, so one that closes in the middle of a pass is run to its end.
  const all = steps();
  if (clock.pass) clock.op = all[stepNow(all)]?.op ?? clock.op;
  goTo(box);
}

function stepTo(position) {
  const all = steps();
  const step = all[Math.min(position, all.length - 1)];
  Object.assign(clock, { pass: step?.pass ?? null, op: step?.op });
  if (step) goTo(step.card);
  else select(null);
}

function move(by) {
  const shown = shownIn(root);
  goTo(shown[clamp(shown.indexOf(selected) + by, 0, shown.length - 1)]);
}

const showSide = (shown) => document.body.classList.toggle("with-side", shown);
const isDark = () => document.documentElement.classList.contains("dark");

const actions = {
  previous: () => stepTo(stepNow(steps()) - 1),
  next: () => stepTo(stepNow(steps()) + 1),
  forward: () => stepTo(0),
  backward: () =>
    output.grad && ops.length && stepTo(steps().findIndex(({ pass }) => pass === "backward")),
  all: () => (clearSearch(), stepTo(-1), fit(LEGIBLE)),
  closer: () => zoomOn(selected, 1.25),
  farther: () => zoomOn(selected, 0.8),
  fit: () => fit(),
  menu: () => (showSide(), stayInView()),
  theme: () => document.documentElement.classList.toggle("dark", !isDark()),
};
for (const [id, action] of Object.entries(actions)) one(`#${id}`).onclick = action;

const keys = {
  ArrowLeft: actions.previous,
  ArrowRight: actions.next,
  f: actions.forward,
  b: actions.backward,
  ArrowUp: () => move(-1),
  ArrowDown: () => move(1),
  Enter: () => toggle(selected),
  Backspace: () => selected && toggle(around(selected).at(-1)),
  "+": actions.closer,
  "=": actions.closer,
  "-": actions.farther,
  0: actions.fit,
  "/": () => (search.focus(), search.select()),
  Escape: actions.all,
};
const searchKeys = {
  ArrowDown: () => goTo(nextMatch(1)),
  ArrowUp: () => goTo(nextMatch(-1)),
  Enter: () => {
    goTo(found.vertices[found.position] ?? nextMatch(1));
    if (found.vertices.length) leaveSide();
  },
  Escape: () => (clearSearch(), leaveSide(), mark()),
};

/** Where the outline lies over the picture, it makes way once it has been used. */
function leaveSide() {
  if (getComputedStyle(one("#side")).position === "absolute") showSide(false);
  search.blur();
}

// Any other key, and any with a modifier, is the browser's.
addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (key === "Enter" && target.matches("button")) return;
  if (/Arrow(Up|Down)/.test(key) && panel.contains(target)) return;
  const action = (target === search ? searchKeys : keys)[
    key.length === 1 ? key.toLowerCase() : key
  ];
  if (!action) return;
  event.preventDefault();
  action();
});

function vertexAt(element) {
  while (element && !element.vertex) element = element.parentElement;
  return element?.vertex;
}

addEventListener("click", ({ target, detail }) => {
  const vertex = vertexAt(target);
  const isOnCanvas = canvas.contains(target);
  // A button that kept the focus would take the Enter that is meant for the selection.
  if (detail && target.matches("button")) target.blur();
  if (isOnCanvas && wasDragged()) return;
  if (target.matches(".toggle")) return detail > 1 || toggle(vertex);
  if (detail === 2 && vertex && vertex === selected && !target.matches("button"))
    return toggle(vertex);
  if (isOnCanvas) return detail > 1 || select(vertex ?? null);
  if (vertex && one("#side").contains(target)) leaveSide();
  goTo(vertex);
});
picture.addEventListener("focusin", ({ target }) => {
  if (target.vertex !== selected && target.matches(":focus-visible")) goTo(target.vertex);
});
search.oninput = () => (drawResults(), showSide(true));
addEventListener("resize", stayInView);

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => document.documentElement.classList.toggle("dark", prefersDark.matches);
prefersDark.onchange();
showSide(innerWidth >= 1100);
one("#backward").disabled = !output.grad || !ops.length;

for (const box of culprit ? around(culprit) : []) box.open = true;
redraw();
if (!data.direction && !downwards && fittingScale() < LEGIBLE) {
  downwards = true;
  redraw();
}
fit(LEGIBLE);
select(culprit);
if (culprit) aimAt(drawn.places.get(culprit));
document.body.classList.add("ready");
