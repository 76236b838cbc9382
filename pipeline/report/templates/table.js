
const FIRST_ROWS = 50;
const MORE_ROWS = 500;
const byName = new Intl.Collator("en", { numeric: true }).compare;

// A table that can be searched, filtered and sorted. Rows are the numbers below `count`, in their first order.
// A column has a `title`, a row's `value` to sort by, and perhaps its `cell`; `names` gives a row's texts to search.
// The first `urgent` rows are shown, and so printed, without asking for more.
// If only the first rows are at hand, `loadRest` brings the others when the reader first needs them.
function table(section, { count, noun, columns, names, filters = [], urgent = 0, loadRest }) {
  const firstRows = Math.min(Math.max(FIRST_ROWS, urgent), MORE_ROWS);
  const search = html("input", { type: "search", placeholder: `Search ${noun}`, "aria-label": `Search ${noun}` });
  const filter = html("select", { "aria-label": `Which ${noun}` }, ...filters.map(([title]) => html("option", {}, title)));
  const heads = columns.map((column) => html("th", { class: column.css ?? "" }, html("button", {}, column.title)));
  const [body, status] = [html("tbody"), html("span", { role: "status" })];
  const more = html("button", { class: "screen" }, "Show more");
  const state = { rows: [], shown: firstRows, column: null, way: 1 };

  function compare(a, b) {
    const [x, y] = [state.column.value(a), state.column.value(b)];
    if (x === null || y === null) return (x === null) - (y === null);
    return state.way * (typeof x === "string" ? byName(x, y) : x - y);
  }

  function choose() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const passes = filters[filter.selectedIndex]?.[1] ?? (() => true);
    // Whole names come first, or driver 1 would be lost among 10, 11 and 201.
    const [whole, partly] = [[], []];
    for (let row = 0; row < count; row++) {
      if (!passes(row)) continue;
      const texts = words.length ? names(row).map((name) => name.toLowerCase()) : [];
      if (words.every((word) => texts.includes(word))) whole.push(row);
      else if (words.every((word) => texts.some((text) => text.includes(word)))) partly.push(row);
    }
    state.rows = whole.concat(partly);
    if (state.column) state.rows.sort(compare);
    state.shown = firstRows;
    draw();
  }

  function draw() {
    const rows = state.rows.slice(0, state.shown);
    const cell = (row, { title, css = "", value, cell = value }) => html("td", { class: css, "data-title": title }, cell(row) ?? "");
    body.replaceChildren(...rows.map((row) => html("tr", {}, ...columns.map((column) => cell(row, column)))));
    status.textContent = state.rows.length ? `Showing ${thousands(rows.length)} of ${thousands(state.rows.length)}. ` : "None. ";
    more.hidden = rows.length === state.rows.length;
  }

  let loading;
  function on(node, event, act) {
    node.addEventListener(event, () => (loadRest ? (loading ??= loadRest()).then(act) : act()));
  }

  heads.forEach((head, i) =>
    on(head, "click", () => {
      state.way = state.column === columns[i] ? -state.way : 1;
      state.column = columns[i];
      heads.forEach((other) => other.removeAttribute("aria-sort"));
      head.setAttribute("aria-sort", state.way > 0 ? "ascending" : "descending");
      choose();
    }),
  );
  on(search, "input", choose);
  on(filter, "change", choose);
  on(more, "click", () => {
    state.shown += MORE_ROWS;
    draw();
  });
  section.append(
    html("div", { class: "controls screen" }, search, filters.length ? filter : ""),
    html("table", { class: "list" }, html("thead", {}, html("tr", {}, ...heads)), body),
    html("p", { class: "note" }, status, more),
  );
  choose();
  return state;
}

const isSuspect = (finding) => finding !== "" && finding !== "no evidence";
const findingTag = (finding) => finding && html("span", { class: isSuspect(finding) ? "tag alert" : "tag" }, finding);

function findingFilters(findings, findingOf) {
  const each = findings.filter(Boolean).map((finding) => [finding, (row) => findingOf(row) === finding]);
  return [["all trips", () => true], ["any finding", (row) => isSuspect(findingOf(row))], ...each];
}
