
const DAY = 24 * 60;
const USUAL_TRACES = 2; // more only blur
const MOST_PATHS = 400;

// The inverse of `steps` in maps.py.
function pathOf(data, steps) {
  const points = [];
  for (let i = 0, x = 0, y = 0; i < steps.length; i += 2) points.push([(x += steps[i]) * data.unitM, (y += steps[i + 1]) * data.unitM]);
  return points;
}

// Two corners, between which most of the driving lies: the odd long journey would shrink the rest to a dot.
function core(paths, leftOut) {
  const sorted = [0, 1].map((axis) => Float64Array.from(paths.flat(), (point) => point[axis]).sort());
  return sorted[0].length ? [leftOut, 1 - leftOut].map((share) => sorted.map((axis) => axis[Math.floor(share * axis.length)])) : [];
}

function tripMap(data, trip) {
  const { path: steps, located } = data.drawings[trip.row];
  const path = pathOf(data, steps);
  if (!path.length) return "";
  const inPlace = (row) => (located && data.drawings[row]?.located ? pathOf(data, data.drawings[row].path) : []);
  const usual = data.usual.filter((row) => row !== trip.row).map(inPlace).filter((points) => points.length);
  const match = trip.turned ? pathOf(data, trip.turned) : inPlace(trip.match);
  const size = (points) => Math.max(...[0, 1].map((axis) => range(points.map((p) => p[axis]))).map(([low, high]) => high - low));
  const wide = [...path, ...core(usual, 0.1)];
  const framed = trip.turned ? [...path, ...match] : size(wide) < 6 * size(path) ? wide : path;
  const picture = map("The trip's path", [fitting(480), 310], framed, (to) => [
    ...usual.map((points) => line("faint", points, to)),
    line("match", match, to),
    line("trip", path, to),
    pin("B", to(path.at(-1))),
    pin("A", to(path[0])),
  ]);
  return figure(
    picture,
    key("trip", "this trip, from A to B"),
    match.length ? key("match", trip.turned ? "closest route, turned to fit" : "closest route") : "",
    usual.length ? key("faint", "usual trips") : "",
    located ? "North is up." : "Its true place is not known.",
  );
}

function speedTrace(data, trip) {
  const own = data.drawings[trip.row];
  if (!own.speed.length) return "";
  const minutes = (drawing) => (drawing.speed.length * drawing.stepS) / 60;
  const apart = (drawing) => Math.abs(minutes(drawing) - minutes(own));
  const usual = data.usual.filter((row) => row !== trip.row).map((row) => data.drawings[row]).filter((d) => d.speed.length);
  const alike = usual.sort((a, b) => apart(a) - apart(b)).slice(0, USUAL_TRACES);
  const points = ({ speed, stepS }) => speed.map((kmh, i) => (kmh < 0 || (i * stepS) / 60 > minutes(own) ? null : [(i * stepS) / 60, kmh]));
  const fastest = Math.max(10, ...[own, ...alike].flatMap((drawing) => drawing.speed));
  const picture = chart("Speed trace", [fitting(480), 310], { span: [0, minutes(own)] }, { span: [0, 1.05 * fastest] }, (to) => [
    ...alike.map((drawing) => line("faint", points(drawing), to)),
    line("trip", points(own), to),
  ]);
  const caption = key("trip", `km/h ${trip.speedSource}, by minute`);
  return figure(picture, caption, alike.length ? key("faint", "usual trips nearest in length") : "");
}

const showTripPictures = (data, trip) => $("#pictures").replaceChildren(tripMap(data, trip), speedTrace(data, trip));

// `linked` gives a row's mark its link and its title, where it has them.
function timeline(data, linked) {
  const rows = data.group.map((_, row) => row).sort((a, b) => data.group[a] - data.group[b]);
  const timed = rows.filter((row) => data.minute[row] !== null);
  const size = [fitting(1000), 230];
  const marks = (chosen, point) => (to) => chosen.map((row) => linked(row, mark(data.groups[data.group[row]].css, to(point(row)))));
  if (2 * timed.length < rows.length) {
    const scored = marks(rows.filter((row) => data.prob[row] !== null), (row) => [row + 1, data.prob[row]]);
    const picture = chart("Each trip's probability", size, { span: [0, rows.length + 1] }, { span: [0, 1] }, scored);
    return figure(picture, "The probability that each trip is the named driver's. There are no times, so trips are in the order of the data.");
  }
  const [first, last] = range(timed.map((row) => Math.floor(data.minute[row] / DAY)));
  const step = Math.ceil(((last - first + 2) * 120) / size[0]);
  const dates = Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, i) => first + i * step);
  const days = { span: [first - 1, last + 1], ticks: dates, text: (day) => clock(day * DAY).slice(0, 10) };
  const hours = { span: [0, 24], ticks: [0, 6, 12, 18, 24], text: (hour) => `${String(hour).padStart(2, 0)}:00` };
  const point = (row) => [Math.floor(data.minute[row] / DAY), (((data.minute[row] % DAY) + DAY) % DAY) / 60];
  const untimed = timed.length < rows.length ? " Trips with no time are left out." : "";
  return figure(chart("Timeline", size, days, hours, marks(timed, point)), `The day and hour at which each trip starts, ${data.clock}.`, untimed);
}

function everywhere(data) {
  const located = Object.keys(data.drawings).filter((row) => data.drawings[row].located);
  const rows = located.filter((_, i) => i % Math.ceil(located.length / MOST_PATHS) === 0).sort((a, b) => data.group[a] - data.group[b]);
  const paths = rows.map((row) => pathOf(data, data.drawings[row].path));
  const picture = map("Everybody's paths", [fitting(480), 340], [...core(paths, 0.02), ...data.places], (to) => [
    ...paths.map((path, i) => line(`thin ${data.groups[data.group[rows[i]]].css}`, path, to)),
    ...data.places.map((place, i) => pin(i + 1, to(place))).reverse(),
  ]);
  return figure(picture, "North is up. Coordinates open a map on openstreetmap.org.");
}

function profile({ title, x, y }) {
  const highest = Math.max(1, ...Object.values(y).flat());
  const lines = (to) => Object.entries(y).map(([css, values]) => line(css, values.map((value, i) => [x[i], value]), to));
  return figure(chart(title, [320, 180], { span: range(x) }, { span: [0, 1.05 * highest] }, lines), title);
}

function heatmap({ x, y }, { title, cells }) {
  const at = (span, share) => span[0] + share * (span[1] - span[0]);
  const corner = (i, j) => [at(x, i / cells.length), at(y, j / cells[0].length)];
  const cell = (to, i, j) => {
    const [[left, bottom], [right, top]] = [to(corner(i, j)), to(corner(i + 1, j + 1))];
    return svg("path", { class: "cell", d: `M${left} ${bottom}H${right}V${top}H${left}`, opacity: cells[i][j] });
  };
  const marks = (to) => cells.flatMap((column, i) => column.map((_, j) => cell(to, i, j)));
  return figure(chart(title, [320, 180], { span: x }, { span: y }, marks), `${title}: m/s² by km/h`);
}

function showPeople(data, linked = (_, node) => node) {
  document.querySelectorAll("[data-mark]").forEach((sample) => sample.append(mark(sample.dataset.mark, [0, 0])));
  $("#timeline")?.replaceWith(timeline(data, linked));
  $("#everywhere")?.replaceWith(everywhere(data));
  $("#lines")?.append(...data.profiles.map(profile));
  $("#heat")?.append(...data.heat.map((heat) => heatmap(data.heatFrame, heat)));
}
