// The graph as a tree of boxes, which of them are open, and how far the two passes have come.

const one = (selector) => document.querySelector(selector);

/** A new child. Text goes in by textContent only, so a name is never markup. */
function add(parent, tag, className = "", text = "") {
  const child = Object.assign(document.createElement(tag), { className, textContent: text });
  return parent.appendChild(child);
}

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")),
  ).json();
}

const data = await unpack(one("#graph").textContent);
const { vertices } = data;
const [root] = vertices;
const output = vertices[data.output];
const culprit = data.culprit && vertices[data.culprit.vertex];
const tensors = vertices.filter((vertex) => !vertex.members);

for (const vertex of vertices) {
  vertex.isLeaf = ["input", "constant", "parameter"].includes(vertex.role);
  vertex.members &&= vertex.members.map((id) => Object.assign(vertices[id], { parent: vertex }));
  vertex.sources = (vertex.sources ?? []).map(([id, mark]) => ({ tensor: vertices[id], mark }));
  vertex.users = [];
  vertex.shares = [];
}
const ops = tensors.filter((tensor) => !tensor.isLeaf).sort((a, b) => a.span[0] - b.span[0]);
for (const op of ops) {
  for (const { tensor } of op.sources) tensor.users.push(op);
  for (const rule of op.rules ?? []) vertices[rule.to].shares.push({ op, rule });
}

/** The boxes around a vertex, outermost first. */
function around(vertex) {
  const boxes = [];
  for (let box = vertex.parent; box && box !== root; box = box.parent) boxes.push(box);
  return boxes.reverse();
}

/** What is in view inside a box, with each open box before its members. */
function shownIn(box, found = []) {
  for (const member of box.members) {
    found.push(member);
    if (member.open) shownIn(member, found);
  }
  return found;
}

/** A title without the name of the module around it, where that is in view anyway. */
function shortTitle(vertex) {
  const [name, kind] =
    around(vertex)
      .findLast((box) => box.role === "module")
      ?.title.split(": ") ?? [];
  return kind && vertex.title.startsWith(`${name}.`)
    ? vertex.title.slice(name.length + 1)
    : vertex.title;
}

/** The tensor whose numbers a vertex shows: its own, or a box's last result. */
const resultOf = (vertex) => (vertex.members && !vertex.isLeaf ? ops[vertex.span[1]] : vertex);

/** The cards in view, and one edge for all that goes from one card to another. */
function visibleGraph() {
  const cards = shownIn(root).filter((vertex) => !vertex.open);
  const place = new Map();
  const hide = (vertex, card) =>
    vertex.members
      ? vertex.members.forEach((member) => hide(member, card))
      : place.set(vertex, card);
  for (const card of cards) hide(card, card);
  const incoming = new Map(cards.map((card) => [card, new Map()]));
  const weight = ({ level }) =>
    level === "broken" ? Infinity : typeof level === "number" ? level : -1;
  for (const op of ops) {
    const target = place.get(op);
    for (const { tensor, mark } of op.sources) {
      const source = place.get(tensor);
      const known = incoming.get(target).get(source);
      if (source === target) continue;
      if (known?.tensor === tensor) known.uses += 1;
      else if (!known || weight(tensor) > weight(known.tensor))
        incoming
          .get(target)
          .set(source, { source, target, tensor, uses: 1, mark: target === op ? mark : "" });
    }
  }
  return { cards, edges: [...incoming.values()].flatMap((edges) => [...edges.values()]) };
}

// Time is counted in ops, so it keeps its meaning when a box is opened in the middle of a pass.
// Forward has run the ops up to `op`, and backward the rules from the last op down to it.
const clock = { pass: null, op: 0 };

const isComputed = (vertex) =>
  clock.pass !== "forward" || vertex.isLeaf || vertex.span[1] <= clock.op;
const hasPassedBack = (vertex) =>
  !clock.pass || (clock.pass === "backward" && vertex.span[1] >= clock.op);

/** A gradient is whole once every op that used the tensor has passed its share back. */
function hasGradient(vertex) {
  if (vertex.members && vertex.isLeaf)
    return !clock.pass || (clock.pass === "backward" && vertex.span[0] >= clock.op);
  const tensor = resultOf(vertex);
  return hasPassedBack(tensor.users[0] ?? tensor);
}

/** Each card that computes, in the order in which it ran, and then those with rules in reverse. */
function steps() {
  const cards = shownIn(root).filter((vertex) => !vertex.open && !vertex.isLeaf);
  const backward = output.grad ? cards.filter((card) => resultOf(card).grad).reverse() : [];
  return [
    ...cards.map((card) => ({ card, pass: "forward", op: card.span[1] })),
    ...backward.map((card) => ({ card, pass: "backward", op: card.span[0] })),
  ];
}

/** The position of the step that the clock is in, or -1 when everything is shown. */
const stepNow = (all) =>
  all.findLastIndex(
    ({ card, pass }) =>
      pass === clock.pass &&
      (pass === "forward" ? card.span[0] <= clock.op : card.span[1] >= clock.op),
  );
