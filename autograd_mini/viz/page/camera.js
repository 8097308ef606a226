// Panning and zooming. A point of the picture is seen at `camera.x + x * camera.scale`.

const canvas = one("#canvas");
const camera = { x: 0, y: 0, scale: 1 };
const LEGIBLE = 0.75; // the least scale at which the page opens
const MARGIN = 24;
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

function look() {
  picture.style.transform = `translate(${camera.x}px, ${camera.y}px) scale(${camera.scale})`;
}

function pan(right, down) {
  camera.x += right;
  camera.y += down;
  look();
}

function onCanvas({ x, y, width, height }) {
  const { scale } = camera;
  return new DOMRect(camera.x + x * scale, camera.y + y * scale, width * scale, height * scale);
}

/** The shortest pan that brings a rectangle into view, or at least its start. */
function wayTo(place, margin = MARGIN) {
  const { left, right, top, bottom } = onCanvas(place);
  const shift = (low, high, size) => Math.max(margin - low, Math.min(0, size - margin - high));
  return [shift(left, right, canvas.clientWidth), shift(top, bottom, canvas.clientHeight)];
}

function centre(place) {
  const { x, y, width, height } = onCanvas(place);
  pan((canvas.clientWidth - width) / 2 - x, (canvas.clientHeight - height) / 2 - y);
}

/** Centre a place, as far as that leaves no more of the picture out of view than it must. */
function aimAt(place) {
  centre(place);
  const { x, y, width, height } = onCanvas(drawn.extent);
  const shift = (start, size, room) =>
    (size < room - 2 * MARGIN ? (room - size) / 2 : clamp(start, room - MARGIN - size, MARGIN)) -
    start;
  pan(shift(x, width, canvas.clientWidth), shift(y, height, canvas.clientHeight));
}

/** Bring a vertex into view: as much of its frame as fits, and in the middle if it was far. */
function reveal(vertex) {
  const place = drawn.places.get(vertex);
  if (place.frame) pan(...wayTo(place.frame));
  else if (Math.hypot(...wayTo(place)) > canvas.clientHeight / 3) aimAt(place);
  pan(...wayTo(place, place.frame ? MARGIN : Math.min(2 * MARGIN, canvas.clientWidth / 20)));
}

/** After a move that left no card in view, come back to the nearest. */
function stayInView() {
  const centres = [...drawn.places.values()].map(
    (r) => new DOMRect(r.x + r.width / 2, r.y + r.height / 2),
  );
  const ways = centres.map((place) => wayTo(place));
  pan(...ways.reduce((a, b) => (Math.hypot(...b) < Math.hypot(...a) ? b : a)));
}

function fittingScale() {
  const { width, height } = drawn.extent;
  return Math.min(
    (canvas.clientWidth - 2 * MARGIN) / width,
    (canvas.clientHeight - 2 * MARGIN) / height,
    1.25,
  );
}

/** Show the whole picture, or its start if the whole would be smaller than `least`. */
function fit(least = 0) {
  camera.scale = Math.max(fittingScale(), least, 0.001);
  centre(drawn.extent);
  if (camera.scale === fittingScale()) return;
  const first = drawn.places.get(
    shownIn(root).find((vertex) => !vertex.open && !vertex.isLeaf) ?? root.members[0],
  );
  const [right, down] = wayTo(drawn.extent);
  pan(...(picture.className ? [0, down] : [right, 0]));
  pan(...wayTo(first));
}

function zoom(factor, [x, y]) {
  factor =
    clamp(camera.scale * factor, Math.min(0.2, fittingScale(), camera.scale), 4) / camera.scale;
  camera.scale *= factor;
  pan((camera.x - x) * (factor - 1), (camera.y - y) * (factor - 1));
}

/** Zoom about a vertex, so that it stays in view. */
function zoomOn(vertex, factor) {
  const place = drawn.places.get(vertex);
  const seen = place && onCanvas(place);
  zoom(
    factor,
    seen
      ? [seen.x + seen.width / 2, seen.y + seen.height / 2]
      : [canvas.clientWidth / 2, canvas.clientHeight / 2],
  );
  if (place) pan(...wayTo(place));
  else stayInView();
}

function pointOf({ clientX, clientY }) {
  const { x, y } = canvas.getBoundingClientRect();
  return [clientX - x, clientY - y];
}

const gesture = { pointers: new Map(), travel: 0 };
const wasDragged = () => gesture.travel > 5;

canvas.addEventListener("pointerdown", (event) => {
  if (event.button) return;
  if (event.isPrimary) Object.assign(gesture, { pointers: new Map(), travel: 0 });
  gesture.pointers.set(event.pointerId, pointOf(event));
});
addEventListener("pointermove", (event) => {
  const { pointers } = gesture;
  if (!pointers.has(event.pointerId)) return;
  const [[fromX, fromY], [x, y]] = [pointers.get(event.pointerId), pointOf(event)];
  const [, other] = [...pointers].find(([id]) => id !== event.pointerId) ?? [];
  pointers.set(event.pointerId, [x, y]);
  gesture.travel += Math.hypot(x - fromX, y - fromY);
  pan((x - fromX) / pointers.size, (y - fromY) / pointers.size);
  if (!other) return;
  const [before, now] = [
    [fromX, fromY],
    [x, y],
  ].map(([a, b]) => Math.hypot(a - other[0], b - other[1]) || 1);
  zoom(now / before, [(x + other[0]) / 2, (y + other[1]) / 2]);
});
for (const type of ["pointerup", "pointercancel"])
  addEventListener(
    type,
    (event) => gesture.pointers.delete(event.pointerId) && wasDragged() && stayInView(),
  );
canvas.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    // A pinch on a touchpad comes as a wheel with Ctrl, in far smaller steps.
    zoom(Math.exp(-clamp(event.deltaY * (event.ctrlKey ? 5 : 1), -150, 150) / 500), pointOf(event));
    pan(-event.deltaX, 0);
    stayInView();
  },
  { passive: false },
);
