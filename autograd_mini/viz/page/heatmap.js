// A whole tensor: its elements if they are few, or else a heatmap, and its range.

const SHADES = 15; // these three follow overview.py
const [INFINITY, NAN] = [SHADES + 1, SHADES + 2];
const shadeAt = (map, index) => map.cells.charCodeAt(index) - "P".charCodeAt(0);

/** Red, green, blue and opacity. Zero lets the page's own colour through, in either theme. */
function paint(shade) {
  if (shade === NAN) return [230, 20, 60, 1];
  if (shade === INFINITY) return [0, 170, 110, 1];
  return [...(shade < 0 ? [20, 125, 215] : [235, 135, 0]), Math.abs(shade) / SHADES];
}

const cssOf = ([red, green, blue, opacity], strength = 1) =>
  `rgb(${red} ${green} ${blue} / ${opacity * strength})`;
const isPlain = (value) => !value || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e5);
const rounded = (value) =>
  (isPlain(value) ? String(Number(value.toPrecision(2))) : value.toExponential(1)).replaceAll(
    "-",
    "−",
  );
const product = (sizes) => sizes.reduce((a, b) => a * b, 1);

function indexText(shape, flat) {
  return `[${shape.map((size, axis) => Math.floor(flat / product(shape.slice(axis + 1))) % size).join(", ")}]`;
}

function addTable(parent, map) {
  const table = add(add(parent, "div", "scrolls"), "div", "elements");
  const columns = map.shape.length > 1 ? map.columns : Math.min(map.columns, 6);
  table.style.gridTemplateColumns = `repeat(${columns}, auto)`;
  map.written.forEach((text, index) => {
    const cell = add(table, "span", "", text);
    cell.title = `${indexText(map.shape, index)} = ${map.exact[index]}`;
    cell.style.background = cssOf(paint(shadeAt(map, index)), 0.45);
  });
}

function describeCell(map, row, column) {
  const index = row * map.columns + column;
  const shade = shadeAt(map, index);
  const about = `${shade ? "≈ " : ""}${rounded(Math.sign(shade) * (shade / SHADES) ** 2 * map.largest)}`;
  const value = map.exact?.[index] ?? { [NAN]: "NaN", [INFINITY]: "±inf" }[shade] ?? about;
  if (map.sampled) return value;
  const first = row * map.block[0] * product(map.shape.slice(map.axes)) + column * map.block[1];
  return `${product(map.block) > 1 ? "the block from " : ""}${indexText(map.shape, first)}: ${value}`;
}

function addImage(parent, map) {
  const [width, height] = [map.columns, map.cells.length / map.columns];
  const image = Object.assign(add(parent, "canvas", "heatmap"), { width, height });
  const pixels = new ImageData(width, height);
  for (let index = 0; index < map.cells.length; index++) {
    const [red, green, blue, opacity] = paint(shadeAt(map, index));
    pixels.data.set([red, green, blue, 255 * opacity], 4 * index);
  }
  image.getContext("2d").putImageData(pixels, 0, 0);
  image.style.height = `${clamp((330 * height) / width, 24, 170)}px`;

  const legend = add(parent, "div", "scale");
  const ramp = [-SHADES, 0, SHADES].map((shade) => cssOf(paint(shade)));
  add(legend, "div", "ramp").style.background = `linear-gradient(to right, ${ramp})`;
  const ticks = add(legend, "div", "ends");
  for (const part of [-1, -0.25, 0, 0.25, 1]) add(ticks, "span", "", rounded(part * map.largest));

  const [rows, columns] = [map.shape.slice(0, map.axes), map.shape.slice(map.axes)].map(product);
  const cell = product(map.block) > 1 ? `; a cell is the extreme of ${map.block.join(" × ")}` : "";
  const caption = map.sampled
    ? `An evenly spaced sample of ${rows * columns} elements`
    : `All ${rows} × ${columns}${cell}`;
  const readout = add(parent, "p", "readout", caption);
  image.onpointerleave = () => (readout.textContent = caption);
  image.onpointermove = image.onpointerdown = ({ offsetX, offsetY }) => {
    const cellAt = (part, count) => clamp(Math.floor(part * count), 0, count - 1);
    readout.textContent = describeCell(
      map,
      cellAt(offsetY / image.clientHeight, height),
      cellAt(offsetX / image.clientWidth, width),
    );
  };
}

function addOverview(parent, map) {
  const facts = add(parent, "p", "range");
  const of = `${map.sampled ? "sampled " : ""}${map.complex ? "magnitudes " : ""}`;
  if (map.range) add(facts, "span", "", `${of}from ${map.range[0]} to ${map.range[1]}`);
  for (const [count, name, shade] of [
    [map.nans, "NaN", NAN],
    [map.infinities, "infinite", INFINITY],
  ]) {
    if (!count && shade !== NAN) continue;
    const item = add(facts, "span", count ? "count" : "", `${count.toLocaleString("en")} ${name}`);
    item.style.setProperty("--swatch", cssOf(paint(shade)));
  }
  (map.written ? addTable : addImage)(parent, map);
}
