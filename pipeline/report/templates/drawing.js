
// Charts and maps as SVG. Each is drawn about as wide as it is shown, so that its text keeps its size on a phone.
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const label = (x, y, text, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, text);
const fitting = (width) => Math.min(width, document.documentElement.clientWidth - 40);
const range = (values) => values.reduce(([low, high], x) => [Math.min(low, x), Math.max(high, x)], [Infinity, -Infinity]);

// Each group has a shape as well as a colour.
const MARKS = {
  p0: "M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
  p1: "M0-4.8L4.6 3.6H-4.6Z",
  p2: "M-3.4-3.4h6.8v6.8h-6.8Z",
  p3: "M0-4.8L4.8 0L0 4.8L-4.8 0Z",
  stranger: "M-3.5-3.5l7 7m0-7l-7 7",
  unscored: "M-3.5 0h7",
};
const mark = (css, [x, y]) => svg("path", { class: `mark ${css}`, d: MARKS[css], transform: `translate(${x} ${y})` });

// A null lifts the pen.
function line(css, points, to) {
  const step = (point, i) => (point ? (points[i - 1] ? "L" : "M") + to(point).map((v) => v.toFixed(1)) : "");
  return svg("path", { class: `line ${css}`, d: points.map(step).join("") });
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((n) => n * power >= least * 0.999);
}

function ticks([low, high], step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => +((first + i) * step).toPrecision(12));
}

// `x` and `y` have a `span`, and perhaps their `ticks` and a `text` for those. `marks` is given the way to pixels.
function chart(title, [width, height], x, y, marks) {
  const [left, right, top, bottom] = [42, width - 14, 8, height - 22];
  const share = (value, [low, high]) => (value - low) / (high - low || 1);
  const to = ([a, b]) => [left + share(a, x.span) * (right - left), bottom - share(b, y.span) * (bottom - top)];
  const ticksOf = (axis, most) => axis.ticks ?? ticks(axis.span, roundStep((axis.span[1] - axis.span[0] || 1) / most));
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title });
  for (const value of ticksOf(y, 5)) {
    const at = to([0, value])[1];
    picture.append(svg("path", { class: "grid", d: `M${left} ${at}H${right}` }), label(left - 6, at + 4, (y.text ?? String)(value), "end"));
  }
  for (const value of ticksOf(x, (right - left) / 45)) {
    const at = to([value, 0])[0];
    picture.append(svg("path", { class: "grid", d: `M${at} ${bottom}v5` }));
    if (!x.text || at < width - 34) picture.append(label(at, height - 5, (x.text ?? String)(value)));
  }
  picture.append(...marks(to));
  return picture;
}

// Points are metres east and north. The view holds all of `framed`.
function map(title, [width, height], framed, marks) {
  const [[west, east], [south, north]] = [0, 1].map((axis) => range(framed.map((point) => point[axis])));
  const metres = Math.max((east - west) / (width - 50), (north - south) / (height - 60), 0.8);
  const to = ([x, y]) => [width / 2 + (x - (west + east) / 2) / metres, height / 2 - 6 - (y - (south + north) / 2) / metres];
  const bar = roundStep((metres * width) / 10);
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, class: "map", role: "img", "aria-label": title },
    ...marks(to),
    svg("path", { class: "bar", d: `M10 ${height - 14}v5h${bar / metres}v-5` }),
    label(16 + bar / metres, height - 8, bar < 1000 ? `${bar} m` : `${bar / 1000} km`, "start"),
  );
}

const pin = (text, [x, y]) => svg("g", { class: "pin" }, svg("circle", { cx: x, cy: y, r: 9 }), label(x, y + 4, text));

function key(css, words) {
  const sample = svg("svg", { viewBox: "-9 -6 18 12", "aria-hidden": "true" }, svg("path", { class: `line ${css}`, d: "M-8 0H8" }));
  return html("span", { class: "key" }, sample, words);
}

const figure = (picture, ...caption) => html("figure", {}, picture, html("figcaption", {}, ...caption));
