// A layered layout. Ranks follow each other along `v`, and the slots of a rank lie along `u`.
//
// An open box holds ops that ran one after the other, so it gets a band of ranks to itself, and
// frames cannot overlap. All long edges from one card share a straight trunk.

const GAP = { cards: 22, trunks: 7, ranks: 34, beside: 40, frame: 12, caption: 24 };

/** A leaf with one user stands beside it, which halves the length of a model's picture. */
function attachLeaves(slots) {
  for (const slot of slots.values()) {
    const isFree = (leaf) =>
      leaf.card.isLeaf && leaf.targets.length === 1 && leaf.card.parent === slot.card.parent;
    const free = slot.sources.filter(isFree);
    if (free.length > 2 || free.length === slot.sources.length) continue;
    slot.sources = slot.sources.filter((source) => !free.includes(source));
    free.forEach((leaf, index) => {
      leaf.host = slot;
      leaf.offset = (index ? 1 : -1) * (slot.breadth / 2 + GAP.beside + leaf.breadth / 2);
      slot.reach[index] += GAP.beside + leaf.breadth;
      slot.length = Math.max(slot.length, leaf.length);
    });
  }
}

/**
 * A card follows its sources, unless they are leaves or feed a whole loop: then it waits for its
 * users. Gives each frame's first and last rank.
 */
function assignRanks(slots) {
  const frames = [];
  let band = { first: 0, last: -1 };
  const nextBand = () => (band = { first: band.last + 1, last: band.last });
  (function visit(box) {
    for (const member of box.members) {
      const slot = slots.get(member);
      if (member.open) {
        const frame = { box: member, first: nextBand().first };
        frames.push(frame);
        visit(member);
        frame.last = nextBand().last;
      } else if (!slot.host) {
        slot.band = band;
        slot.rank = slot.sources.reduce(
          (rank, source) => Math.max(rank, source.rank + 1),
          band.first,
        );
        band.last = Math.max(band.last, slot.rank);
      }
    }
  })(root);
  for (const slot of [...slots.values()].reverse()) {
    const holds = ({ band, card, targets }) =>
      band === slot.band && !card.isLeaf && targets.length <= 6;
    if (slot.host) slot.rank = slot.host.rank;
    else if (!slot.sources.some(holds))
      slot.rank = slot.targets.reduce(
        (rank, user) => Math.min(rank, user.rank - 1),
        slot.band.last,
      );
  }
  return frames;
}

/** Give each card a waypoint in every rank that its edges pass, and link the neighbouring slots. */
function addTrunks(cards, frames) {
  const link = (upper, lower) => (upper.below.push(lower), lower.above.push(upper));
  const all = [...cards];
  const framesAt = [];
  for (const frame of frames)
    for (let rank = frame.first; rank <= frame.last; rank++) (framesAt[rank] ??= []).push(frame);
  for (const slot of cards) {
    const end = slot.targets.reduce((rank, user) => Math.max(rank, user.rank), 0);
    slot.trunk = [slot];
    for (let rank = slot.rank + 1; rank < end; rank++) {
      const passed = (framesAt[rank] ?? []).filter(
        ({ first, last }) => first > slot.rank && last < end,
      );
      const waypoint = {
        rank,
        owner: slot,
        reach: [0, 0],
        above: [],
        below: [],
        passed: passed.length,
      };
      link(slot.trunk.at(-1), waypoint);
      slot.trunk.push(waypoint);
      all.push(waypoint);
    }
    const branchTo = (user) => slot.trunk[user.rank - 1 - slot.rank];
    for (const user of slot.targets) link(branchTo(user), user);
    // The way to the first user stays straight, and the rest of the trunk steps aside there.
    if (slot.targets.length)
      branchTo(slot.targets.reduce((a, b) => (b.rank < a.rank ? b : a))).isFork = true;
  }
  return all.sort((a, b) => a.rank - b.rank);
}

/** Cut the slots into chains that will be drawn straight. The first is the graph's spine. */
function chainsOf(slots) {
  for (const slot of slots)
    slot.depth =
      slot.above.reduce((most, upper) => Math.max(most, upper.depth), 0) + (slot.card ? 1 : 0);
  const chains = [];
  for (const last of slots.toReversed()) {
    const chain = [];
    for (let slot = last; slot && !slot.chain;) {
      slot.chain = chain;
      chain.push(slot);
      const mayJoin = (upper) =>
        !upper.chain &&
        (slot.card ? upper.isFork || upper === upper.owner?.trunk.at(-1) : !upper.isFork);
      slot = slot.above.filter(mayJoin).sort((a, b) => b.depth - a.depth)[0];
    }
    if (chain.length) chains.push(chain);
  }
  return chains;
}

function spacing(slot, other) {
  if (slot.card && other.card) return GAP.cards;
  if (slot.card || other.card) return GAP.cards * 0.7 + GAP.frame * (slot.passed ?? other.passed);
  return 2 * GAP.trunks;
}

/** The places near `wanted` at which a chain would touch nothing that is placed. */
function freePlaces(chain, ranks, wanted) {
  const blocked = chain.flatMap((slot) =>
    ranks[slot.rank].map((other) => [
      other.u - other.reach[0] - spacing(slot, other) - slot.reach[1],
      other.u + other.reach[1] + spacing(slot, other) + slot.reach[0],
    ]),
  );
  const merged = [];
  for (const [low, high] of blocked.sort((a, b) => a[0] - b[0])) {
    if (merged.length && low < merged.at(-1)[1])
      merged.at(-1)[1] = Math.max(merged.at(-1)[1], high);
    else merged.push([low, high]);
  }
  if (!merged.some(([low, high]) => low < wanted && wanted < high)) return [wanted];
  return merged
    .flat()
    .sort((a, b) => Math.abs(a - wanted) - Math.abs(b - wanted) || b - a)
    .slice(0, 6);
}

/** Short chains go first, near their neighbours, so that long ones pass around them. */
function placeChains(chains, ranks) {
  const isPlaced = (slot) => slot.u !== undefined;
  const waiting = new Set(chains.slice(0, 1));
  while (waiting.size) {
    const chain = [...waiting].reduce((a, b) => (b.length < a.length ? b : a));
    waiting.delete(chain);
    const links = chain.flatMap((slot) =>
      ["above", "below"].flatMap((way) => slot[way].map((other) => ({ slot, way, other }))),
    );
    const fixed = links.filter(({ other }) => isPlaced(other));
    const wanted = fixed.reduce((sum, { other }) => sum + other.u / fixed.length, 0);
    const cost = (u) => {
      let crossings = 0;
      for (const { slot, way, other } of fixed)
        for (const rival of ranks[slot.rank])
          crossings += rival[way].filter((end) => (u - rival.u) * (other.u - end.u) < 0).length;
      return Math.abs(u - wanted) + 150 * crossings;
    };
    const [[, u]] = freePlaces(chain, ranks, wanted)
      .map((u) => [cost(u), u])
      .sort((a, b) => a[0] - b[0]);
    for (const slot of chain) ranks[slot.rank].push(Object.assign(slot, { u }));
    for (const { other } of links) if (!isPlaced(other)) waiting.add(other.chain);
  }
}

/** Where each rank starts and ends, with room for the frames that start and end there. */
function placeRanks(ranks, frames, downwards) {
  const bounds = [];
  let v = 0;
  ranks.forEach((slots, rank) => {
    for (const frame of frames.filter(({ first }) => first === rank)) {
      frame.v = [v];
      v += downwards ? GAP.caption + 9 : GAP.frame;
    }
    const start = v;
    const end = (v += slots.reduce((most, slot) => Math.max(most, slot.length ?? 0), 0));
    for (const frame of frames.filter(({ last }) => last === rank).reverse())
      frame.v.push((v += GAP.frame));
    bounds.push({ start, end });
    const turn = slots.flatMap((slot) => slot.below.map((lower) => Math.abs(lower.u - slot.u)));
    const isFramed = v > end || frames.some(({ first }) => first === rank + 1);
    v +=
      (isFramed ? 18 : GAP.ranks) + Math.min(60, Math.max(0, ...turn) / 14) + (downwards ? 0 : 10);
    for (const slot of slots) slot.v = (start + end) / 2;
  });
  return bounds;
}

/** A frame spans its cards, the frames inside it, and the trunks that begin and end in it. */
function spanFrames(frames, ranks, captions, downwards) {
  const spans = new Map();
  for (const frame of frames.toReversed()) {
    const isInside = ({ card, owner }) =>
      card || (owner.rank >= frame.first && owner.trunk.at(-1).rank < frame.last);
    const inside = ranks
      .slice(frame.first, frame.last + 1)
      .flat()
      .filter(isInside);
    const extents = inside.map((slot) => [slot.u - slot.reach[0], slot.u + slot.reach[1]]);
    extents.push(
      ...frame.box.members.filter((member) => member.open).map((member) => spans.get(member)),
    );
    const low =
      extents.reduce((u, [each]) => Math.min(u, each), Infinity) -
      GAP.frame -
      (downwards ? 0 : GAP.caption - 6);
    const high = extents.reduce((u, [, each]) => Math.max(u, each), -Infinity) + GAP.frame;
    spans.set(
      frame.box,
      (frame.u = [low, downwards ? Math.max(high, low + captions.get(frame.box)) : high]),
    );
  }
}

/** An edge's corners, as [u, v]. Between two that differ in both, it curves. */
function route(source, target, bounds) {
  if (source.host) {
    const side = Math.sign(source.offset);
    return [
      [source.u - (side * source.breadth) / 2, source.v],
      [target.u + (side * target.breadth) / 2, target.v],
    ];
  }
  const stops = [...source.trunk.slice(1, target.rank - source.rank), target];
  const port = (slot, other) => {
    const most = Math.max(0, slot.breadth / 2 - 14);
    return slot.u + most * Math.tanh((other.u - slot.u) / (3 * most || 1));
  };
  const points = [[port(source, stops[0]), source.v + source.ownLength / 2]];
  const arrival = port(target, stops.at(-2) ?? source);
  for (const stop of stops) {
    const [u] = points.at(-1);
    const next = stop === target ? arrival : stop.u;
    // The last stretch is straight, for the arrowhead.
    if (Math.abs(next - u) > 0.5)
      points.push([u, bounds[stop.rank - 1].end + 5], [next, bounds[stop.rank].start - 7]);
  }
  return [...points, [points.at(-1)[0], target.v - target.ownLength / 2]];
}

/** `sizes` has each card's [width, height], and `captions` each open box's width. */
function layOut({ cards, edges }, sizes, captions, downwards) {
  const slots = new Map();
  for (const card of cards) {
    const [breadth, length] = downwards ? sizes.get(card) : sizes.get(card).toReversed();
    const links = { sources: [], targets: [], above: [], below: [] };
    slots.set(card, {
      card,
      breadth,
      length,
      ownLength: length,
      reach: [breadth / 2, breadth / 2],
      ...links,
    });
  }
  for (const { source, target } of edges) {
    slots.get(source).targets.push(slots.get(target));
    slots.get(target).sources.push(slots.get(source));
  }
  attachLeaves(slots);
  const frames = assignRanks(slots);
  const all = addTrunks(
    [...slots.values()].filter((slot) => !slot.host),
    frames,
  );
  const ranks = Array.from({ length: all.at(-1).rank + 1 }, () => []);
  placeChains(chainsOf(all), ranks);
  const bounds = placeRanks(ranks, frames, downwards);
  spanFrames(frames, ranks, captions, downwards);
  for (const slot of slots.values())
    if (slot.host) [slot.u, slot.v] = [slot.host.u + slot.offset, slot.host.v];

  const point = ([u, v]) => (downwards ? [u, v] : [v, u]);
  const rectangle = (u, v) =>
    new DOMRect(...point([u[0], v[0]]), ...point([u[1] - u[0], v[1] - v[0]]));
  const places = new Map(frames.map(({ box, u, v }) => [box, rectangle(u, v)]));
  for (const { card, u, v, breadth, ownLength } of slots.values())
    places.set(
      card,
      rectangle([u - breadth / 2, u + breadth / 2], [v - ownLength / 2, v + ownLength / 2]),
    );
  const routes = edges.map(({ source, target }) =>
    route(slots.get(source), slots.get(target), bounds).map(point),
  );
  return { places, routes };
}
