// The cards, frames and arrows of whatever is open.

const picture = one("#picture");
const drawn = { elements: new Map(), places: new Map(), arrows: [], extent: new DOMRect() };

function colourOf(level) {
  if (level === "broken") return "var(--alarm)";
  return `color-mix(in srgb, ${data.looks[level === "zero" ? 0 : level][0]}, white var(--lift))`;
}

const widthOf = (level) => (level === "broken" ? 3 : data.looks[level === "zero" ? 0 : level][1]);

function addNumbers(parent, rows) {
  const grid = add(parent, "span", "numbers");
  grid.style.gridTemplateColumns = `repeat(${rows[0]?.length ?? 1}, auto)`;
  for (const text of rows.flat()) add(grid, "span", /NaN|inf/.test(text) ? "alarming" : "", text);
}

function addFigure(parent, className, [caption, rows]) {
  const figure = add(parent, "div", `figure ${className}`);
  add(figure, "span", rows.length ? "" : "muted", caption);
  addNumbers(figure, rows);
}

/** The gradient's norm along a box, as bars on a log scale. */
function addProfile(parent, { profile, rate }) {
  const chart = add(parent, "div", "profile grad");
  const bars = add(chart, "div", "bars");
  for (const [size, level] of profile) {
    const height = level === "broken" ? 1 : level === "zero" ? 0 : level / (data.looks.length - 1);
    const bar = Object.assign(add(bars, "span"), { title: size });
    Object.assign(bar.style, { height: `${4 + 96 * height}%`, background: colourOf(level) });
  }
  const ends = add(chart, "div", "ends");
  for (const text of [profile[0][0], "|grad|", profile.at(-1)[0]]) add(ends, "span", "", text);
  if (rate) add(chart, "b", "", `×${rate} each time, going back`);
}

const holdsCulprit = (vertex) =>
  culprit && (vertex === culprit || around(culprit).includes(vertex));
const roleOf = (vertex) => (vertex === output && ops.length ? "output" : vertex.role);

function addHandle(parent, className, vertex) {
  const handle = Object.assign(add(parent, "div", className), {
    vertex,
    tabIndex: 0,
    role: "button",
  });
  if (vertex.members) {
    handle.ariaExpanded = Boolean(vertex.open);
    add(handle, "span", "toggle", vertex.open ? "−" : "+").title = vertex.open ? "Close" : "Open";
  }
  return handle;
}

function addCard(vertex) {
  const card = addHandle(
    picture,
    `node card ${roleOf(vertex)}${vertex.members ? " box" : ""}`,
    vertex,
  );
  const body = add(card, "div", "body");
  const [words, figures] = [add(body, "div", "words"), add(body, "div", "figures")];
  const result = resultOf(vertex);
  add(words, "b", "title", shortTitle(vertex));
  const notes = [...(vertex.notes ?? []), vertex.role !== "fold" && result.shape];
  for (const note of notes.filter(Boolean)) add(words, "div", "muted", note);
  if (vertex.profile?.length > 1) addProfile(figures, vertex);
  else if (result.value) {
    addFigure(figures, "value", result.value);
    if (result.grad) addFigure(figures, "grad", result.grad);
  } else if (vertex.size) addFigure(figures, "grad", ["largest |grad|", [[vertex.size]]]);
  if (holdsCulprit(vertex)) add(card, "div", "verdict", data.culprit.words[0]);
  return card;
}

function addFrame(box) {
  const shade = around(box).length % 2 ? "plain" : "shaded";
  const frame = add(picture, "div", `frame ${box.role} ${shade}`);
  const caption = addHandle(picture, `node caption ${shade}`, box);
  add(caption, "b", "title", shortTitle(box));
  if (box.role === "module" && box.notes) add(caption, "span", "muted", box.notes[0]);
  return Object.assign(caption, { frame });
}

function addShape(parent, tag, attributes) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  return parent.appendChild(shape);
}

/** A line through `points`, `shift` to the side, with a head at its end. */
function addArrow(parent, className, points, shift, width) {
  const isVertical = points[0][0] === points[1][0];
  const moved = points.map(([x, y]) => (isVertical ? [x + shift, y] : [x, y + shift]));
  const [x, y] = moved.at(-1);
  const sign = Math.sign(isVertical ? y - moved[0][1] : x - moved[0][0]);
  const [dx, dy] = isVertical ? [0, sign] : [sign, 0];
  const [long, wide] = [5 + width, 2.2 + width * 0.75];
  const [baseX, baseY] = (moved[moved.length - 1] = [x - dx * long, y - dy * long]);
  const pieces = moved.slice(1).map(([toX, toY], index) => {
    const [fromX, fromY] = moved[index];
    const [midX, midY] = [(fromX + toX) / 2, (fromY + toY) / 2];
    return isVertical
      ? `C${fromX},${midY} ${toX},${midY} ${toX},${toY}`
      : `C${midX},${fromY} ${midX},${toY} ${toX},${toY}`;
  });
  const arrow = addShape(parent, "g", { class: className });
  addShape(arrow, "path", { d: `M${moved[0]}${pieces.join("")}`, "stroke-width": width });
  const corners = [
    [x, y],
    [baseX + dy * wide, baseY + dx * wide],
    [baseX - dy * wide, baseY - dx * wide],
  ];
  addShape(arrow, "polygon", { points: corners.join(" ") });
  return arrow;
}

/** A grey arrow for the value and, against it, a coloured one for the gradient. */
function addEdge(svg, edge, points) {
  const { level, users } = edge.tensor;
  const isShare = edge.uses < users.length;
  const width = level === undefined ? 0 : isShare ? 1.4 : widthOf(level);
  const apart = width && 2.5 + width / 2;
  const arrows = { edge, forward: addArrow(svg, "forward", points, -apart, 1) };
  if (width) {
    const style = level === "zero" ? "dotted" : isShare ? "dashed" : "";
    arrows.backward = addArrow(svg, `backward ${style}`, points.toReversed(), apart, width);
    arrows.backward.style.color = colourOf(level);
  }
  if (edge.mark) {
    const [[fromX, fromY], [x, y]] = points.slice(-2);
    const place =
      fromX === x
        ? { x: x - apart - 7, y: y - 6, "text-anchor": "end" }
        : {
            x: x - Math.sign(x - fromX) * 3,
            y: fromY - apart - 7,
            "text-anchor": x > fromX ? "end" : "start",
          };
    addShape(arrows.forward, "text", place).textContent = edge.mark;
  }
  return arrows;
}

function put(element, { x, y, width, height }) {
  Object.assign(element.style, {
    left: `${x}px`,
    top: `${y}px`,
    width: `${width}px`,
    height: `${height}px`,
  });
}

function extentOf(points) {
  const [low, high] = [Math.min, Math.max].map((pick) =>
    points.reduce(([a, b], [x, y]) => [pick(a, x), pick(b, y)]),
  );
  return new DOMRect(...low, high[0] - low[0], high[1] - low[1]);
}

function drawPicture(downwards) {
  picture.className = downwards ? "downwards" : "";
  picture.replaceChildren();
  const svg = addShape(picture, "svg", { "aria-hidden": true });
  const graph = visibleGraph();
  const elements = new Map(
    shownIn(root).map((vertex) => [vertex, (vertex.open ? addFrame : addCard)(vertex)]),
  );
  const sizes = new Map(
    graph.cards.map((card) => [
      card,
      [elements.get(card).offsetWidth + 1, elements.get(card).offsetHeight],
    ]),
  );
  const captions = new Map(
    [...elements].map(([vertex, element]) => [vertex, element.offsetWidth + 10]),
  );
  const { places, routes } = layOut(graph, sizes, captions, downwards);
  for (const [vertex, place] of places) {
    const element = elements.get(vertex);
    put(element.frame ?? element, place);
    if (!element.frame) continue;
    const caption = new DOMRect(
      place.x + 4,
      place.y + 3,
      Math.min(captions.get(vertex), place.width) - 8,
      22,
    );
    put(element, caption);
    places.set(vertex, Object.assign(caption, { frame: place }));
  }
  const corners = [...places.values()]
    .map((place) => place.frame ?? place)
    .flatMap((r) => [
      [r.x, r.y],
      [r.right, r.bottom],
    ]);
  const arrows = graph.edges.map((edge, index) => addEdge(svg, edge, routes[index]));
  Object.assign(drawn, {
    elements,
    places,
    arrows,
    extent: extentOf([...corners, ...routes.flat()]),
  });
}

/** Whether the step has come at which a vertex turns red. */
const showsHarm = (vertex) =>
  (data.culprit?.inBackward ?? true) ? hasGradient(vertex) : isComputed(vertex);

/** Mark the selection, and hide what the clock has not reached. */
function markPicture(selected) {
  for (const [vertex, element] of drawn.elements) {
    const blames =
      holdsCulprit(vertex) && (data.culprit.inBackward ? hasPassedBack : isComputed)(culprit);
    element.classList.toggle("chosen", vertex === selected);
    element.classList.toggle("waiting", !vertex.open && !isComputed(vertex));
    element.classList.toggle("no-gradient-yet", !hasGradient(vertex));
    element.classList.toggle("no-profile-yet", !hasPassedBack(ops[vertex.span[0]] ?? vertex));
    element.classList.toggle("broken", Boolean(vertex.broken) && !vertex.open && showsHarm(vertex));
    element.classList.toggle("culprit", Boolean(blames) && !vertex.open);
  }
  for (const { edge, forward, backward } of drawn.arrows) {
    forward.classList.toggle("waiting", !isComputed(edge.target));
    backward?.classList.toggle("partial", !hasGradient(edge.tensor)); // its colour is the sum's
    backward?.classList.toggle("waiting", !hasPassedBack(ops[edge.target.span[0]]));
  }
}
