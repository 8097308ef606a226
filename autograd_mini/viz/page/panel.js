// What is known of the selected vertex, as far as the clock has come.

const panel = one("#panel");
const LISTED = 12; // shares; a longer list is continued on demand

/** A button that selects a vertex. */
const addLink = (parent, vertex, text = vertex.title) =>
  Object.assign(add(parent, "button", "link", text), { vertex });

function addSection(title, className = "") {
  const section = add(panel, "section", className);
  add(section, "h3", "", title);
  return section;
}

function addList(parent, items, addItem) {
  items.slice(0, LISTED).forEach((item) => addItem(parent, item));
  if (items.length <= LISTED) return;
  const more = add(
    parent,
    "button",
    "more",
    `Show the other ${(items.length - LISTED).toLocaleString("en")}`,
  );
  more.onclick = () => {
    const rest = new DocumentFragment();
    items.slice(LISTED).forEach((item) => addItem(rest, item));
    more.replaceWith(rest);
  };
}

function addTensor(title, className, [caption, rows], map) {
  const section = addSection(title, className);
  if (caption.startsWith("|")) add(section.firstChild, "span", "muted", `norm ${rows[0][0]}`);
  if (map) addOverview(section, map);
  else if (rows.length && !caption.startsWith("|")) addNumbers(section, rows);
  else add(section, "p", "", "Backward freed its elements. Pass retain_graph=True to see them.");
}

/** One line of a calculation: a sign, the words that `addWords` puts in, and the numbers. */
function addTerm(parent, sign, addWords, figure) {
  const term = add(parent, "div", "term");
  add(term, "span", "sign", sign);
  addWords(add(term, "span", "words"));
  if (!figure) return;
  if (figure[0]) add(term, "small", "", figure[0]);
  addNumbers(term, figure[1]);
}

/** The arriving gradient, times the local slope, gives this share. */
function addRule(parent, op, rule) {
  const isDue = op.grad && hasPassedBack(op);
  const whole = op.grad?.[0] === "grad" ? ["", op.grad[1]] : op.size && ["norm", [[op.size]]];
  const labelled = (caption, addName) => (words) => (
    add(words, "small", "", `${caption} `),
    addName(words)
  );
  const code = (text) => (words) => add(words, "code", "", text);
  const link = (words) => addLink(words, vertices[rule.to], rule.name);
  const box = add(parent, "div", "rule");
  addTerm(
    box,
    "",
    labelled("arriving", code("grad")),
    hasGradient(op) && ((isDue && rule.arriving) || whole),
  );
  addTerm(
    box,
    rule.isSlope ? "×" : "→",
    labelled(rule.isSlope ? "local slope" : "rule", code(rule.formula)),
    isDue && rule.slope,
  );
  addTerm(
    box,
    rule.summed ? "Σ" : "=",
    labelled(rule.summed ? "summed share of" : "share of", link),
    isDue && rule.share,
  );
}

/** The shares of a tensor that is used more than once add up. */
function addSum(tensor) {
  const section = addSection(`The sum of ${tensor.shares.length.toLocaleString("en")} shares`);
  const box = add(section, "div", "sum");
  const shares = tensor.shares.toReversed();
  addList(box, shares, (parent, share) => {
    const { op, rule } = share;
    const figure = hasPassedBack(op)
      ? (rule.part ?? rule.share ?? ["not kept", []])
      : ["not yet", []];
    const link = (words) => addLink(words, op, `from ${[op.title, ...roundOf(op)].join(", ")}`);
    addTerm(parent, share === shares[0] ? "" : "+", link, figure);
  });
  if (hasGradient(tensor) && tensor.total)
    addTerm(box, "=", (words) => words.append("gradient"), tensor.total);
}

/** The innermost round of a loop that a vertex is in, if any. */
const roundOf = (vertex) =>
  around(vertex)
    .map((box) => box.title)
    .filter((title) => /^round /.test(title))
    .slice(-1);

function addLine(vertex) {
  const layer = [...around(vertex), vertex].findLast((box) => box.role === "module");
  const section = addSection(layer?.line === vertex.line ? "Declared at" : "Made at", "line");
  const [place, before, expression, after] = data.lines[vertex.line];
  const where = add(section, "p", "", place);
  if (layer && layer !== vertex) where.append(", in ", addLink(where, layer));
  if (!(before + expression + after)) return;
  const code = add(section, "pre");
  code.append(before, add(code, "mark", "", expression), after);
}

function addHelp() {
  panel.append(one("#help").content.cloneNode(true));
  const legend = one("#legend");
  const roles = add(legend, "div", "roles");
  for (const role of new Set(vertices.slice(1).map(roleOf)))
    add(roles, "span", `swatch ${role}`, role);
  if (!output.grad)
    return add(
      legend,
      "p",
      "",
      ops.length
        ? "Draw it after backward to see the gradients too."
        : "No op was recorded for this tensor.",
    );
  add(
    legend,
    "p",
    "",
    "A grey arrow is a value going forward. A coloured one is its gradient going back, by its Euclidean norm |grad|:",
  );
  const ticks = add(legend, "div", "ticks");
  for (const [text, level] of data.ticks)
    add(ticks, "span", "", text).style.borderTop =
      `${Math.ceil(widthOf(level))}px solid ${colourOf(level)}`;
  add(legend, "p", "", "Dashed: one share of a summed gradient. Dotted: a gradient of zero.");
}

function addVerdict() {
  const [verdict, ...place] = data.culprit.words;
  const alert = add(panel, "div", "alert");
  addLink(alert, culprit, verdict);
  for (const words of place) add(alert, "div", "", words);
}

function fillPanel(vertex) {
  panel.replaceChildren();
  panel.scrollTop = 0;
  const isBlamed = culprit && (data.culprit.inBackward ? hasPassedBack : isComputed)(culprit);
  if (isBlamed && (!vertex || vertex.broken || holdsCulprit(vertex))) addVerdict();
  if (!vertex) return addHelp();
  const result = resultOf(vertex);
  const head = add(panel, "div", "head");
  add(head, "h2", "", vertex.title);
  if (vertex.members)
    Object.assign(add(head, "button", "toggle", vertex.open ? "Close" : "Open"), { vertex });
  const facts = [
    vertex.role,
    ...(vertex.notes ?? []),
    result.shape,
    result.dtype,
    ...(vertex.settings ?? []),
  ];
  add(panel, "p", "facts", facts.filter(Boolean).join(" · "));
  if (vertex.isStale)
    add(panel, "p", "", "It has changed since the forward pass. These are its present numbers.");
  if (vertex.line !== undefined) addLine(vertex);
  if (vertex.rules)
    addList(addSection("Chain rule"), vertex.rules, (parent, rule) =>
      addRule(parent, vertex, rule),
    );
  if (vertex.shares.length > 1 && vertex.grad) addSum(vertex);
  if (vertex.profile?.length > 1 && hasPassedBack(ops[vertex.span[0]]))
    addProfile(addSection("Gradient along it"), vertex);
  if (result.value && isComputed(vertex))
    addTensor(result === vertex ? "Value" : "Last result", "value", result.value, result.valueMap);
  if (result.grad && hasGradient(vertex))
    addTensor("Gradient", "gradient", result.grad, result.gradMap);
  const related = {
    Inside: vertex.members,
    "Computed from": vertex.sources.map(({ tensor }) => tensor),
    "Used by": vertex.users,
  };
  for (const [title, others] of Object.entries(related))
    if (others?.length)
      addList(addSection(title, "links"), others, (parent, other) => addLink(parent, other));
}
