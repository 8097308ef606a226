// The outline, which is open where the picture is; the path to the selection; and the search.

const [outline, results, search] = ["#outline", "#results", "#search"].map(one);
const MOST_RESULTS = 200;
const found = { vertices: [], position: -1 };

function addRow(parent, vertex, title) {
  const row = Object.assign(add(parent, "div", `row ${roleOf(vertex)}`), { vertex });
  add(row, "span", "dot");
  add(row, "span", "title", title).title = vertex.title;
  return row;
}

function drawOutline() {
  outline.replaceChildren();
  for (const vertex of shownIn(root)) {
    const row = Object.assign(addRow(outline, vertex, shortTitle(vertex)), {
      role: "treeitem",
      ariaLevel: around(vertex).length + 1,
    });
    row.style.paddingLeft = `${Math.min(around(vertex).length, 10) * 10}px`;
    row.prepend(
      add(
        row,
        "span",
        vertex.members ? "toggle" : "indent",
        !vertex.members ? "" : vertex.open ? "▾" : "▸",
      ),
    );
    if (vertex.members) row.ariaExpanded = Boolean(vertex.open);
    if (vertex.size) add(row, "span", "grad", vertex.size).title = "The gradient's norm";
  }
}

function markOutline(selected) {
  for (const row of [...outline.children, ...results.querySelectorAll(".row")]) {
    row.ariaSelected = row.vertex === selected;
    row.classList.toggle("no-gradient-yet", !hasGradient(row.vertex));
    row.classList.toggle("broken", Boolean(row.vertex.broken) && showsHarm(row.vertex));
    if (row.vertex === selected) row.scrollIntoView({ block: "nearest" });
  }
  const path = one("#path");
  path.replaceChildren();
  for (const vertex of selected ? [...around(selected), selected] : [])
    addLink(path, vertex, shortTitle(vertex));
  path.scrollLeft = path.scrollWidth;
}

/** Each word must be in a vertex's title or in one around it, and at least one in its own. */
function matches(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const has = (vertex, word) => vertex.title.toLowerCase().includes(word);
  const isMatch = (vertex) =>
    words.some((word) => has(vertex, word)) &&
    words.every((word) => has(vertex, word) || around(vertex).some((box) => has(box, word)));
  const isExact = ({ title }) =>
    title
      .toLowerCase()
      .split(/: | = /)
      .includes(words.join(" "));
  return vertices
    .slice(1)
    .filter(isMatch)
    .sort((a, b) => isExact(b) - isExact(a) || a.span[0] - b.span[0]);
}

function drawResults() {
  Object.assign(found, { vertices: matches(search.value), position: -1 });
  const count = found.vertices.length;
  results.hidden = !search.value.trim();
  outline.hidden = !results.hidden;
  results.replaceChildren();
  const listed = count > MOST_RESULTS ? `; the first ${MOST_RESULTS} are listed` : "";
  add(
    results,
    "p",
    "",
    `${count.toLocaleString("en")} ${count === 1 ? "match" : "matches"}${listed}`,
  );
  for (const vertex of found.vertices.slice(0, MOST_RESULTS)) {
    const layer = around(vertex).findLast((box) => box.role === "module");
    add(
      addRow(results, vertex, vertex.title),
      "small",
      "",
      [layer?.title, ...roundOf(vertex)].filter(Boolean).join(", "),
    );
  }
}

function clearSearch() {
  search.value = "";
  drawResults();
}

/** The match `by` places on, around the ends. */
function nextMatch(by) {
  const count = found.vertices.length;
  found.position = found.position < 0 && by < 0 ? count - 1 : (found.position + by + count) % count;
  return found.vertices[found.position];
}
