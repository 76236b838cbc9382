
function showTable(data, trips) {
  const group = (i) => data.groups[data.group[trips[i].row]].name;
  const minute = (i) => data.minute[trips[i].row];
  const finding = (i) => trips[i].finding;
  const columns = [
    { title: "Trip", css: "name", value: (i) => trips[i].name, cell: (i) => html("a", { href: tripAddress(trips[i].name) }, trips[i].name) },
    { title: "Finding", css: "bare", value: (i) => finding(i) || null, cell: (i) => findingTag(finding(i)) },
    { title: "Probability own", css: "n", value: (i) => trips[i].prob, cell: (i) => probability(trips[i].prob) },
    { title: "Person", css: "text", value: (i) => (trips[i].prob === null ? null : group(i)) },
    { title: "Most resembles", css: "text", value: (i) => trips[i].resembles || null },
    { title: "Started", css: "whole", value: minute, cell: (i) => clock(minute(i)) },
    { title: "km", css: "n", value: (i) => trips[i].km, cell: (i) => trips[i].km.toFixed(1) },
  ];
  const people = data.groups.map(({ name }) => [name, (i) => group(i) === name]);
  return table($("#trips"), {
    count: trips.length,
    noun: "trips",
    urgent: trips.filter((trip) => isSuspect(trip.finding)).length,
    names: (i) => [trips[i].name, clock(minute(i))],
    columns: columns.filter((column) => trips.some((_, i) => column.value(i) !== null)),
    filters: [...findingFilters([...new Set(trips.map((trip) => trip.finding))], finding), ...people],
  });
}

function setLink(link, address) {
  if (address) link.href = address;
  else link.removeAttribute("href");
}

function showTrip(data, trip, neighbours) {
  const each = (name, fill) => $("#trip").querySelectorAll(`[data-${name}]`).forEach((node) => fill(node, trip[node.dataset[name]]));
  each("field", (node, text) => (node.textContent = text));
  each("link", setLink);
  each("list", (node, texts) => node.replaceChildren(...texts.map((text) => html("li", {}, text))));
  setLink($("[data-field=matchName]"), trip.match >= data.stored && tripAddress(trip.matchName));
  ["#previous", "#next"].forEach((link, i) => setLink($(link), neighbours[i] && tripAddress(neighbours[i].name)));
  showTripPictures(data, trip);
  scrollTo(0, 0);
  $("#trip h1").focus({ preventScroll: true });
}

start(async () => {
  const data = await unpack("data");
  const trips = [...data.trips].sort((a, b) => isSuspect(b.finding) - isSuspect(a.finding) || (a.prob ?? 2) - (b.prob ?? 2));
  const list = showTable(data, trips);
  showPeople(data, (row, node) => {
    const trip = data.trips[row - data.stored];
    return trip ? svg("a", { href: tripAddress(trip.name), tabindex: -1 }, svg("title", {}, `Trip ${trip.name}`), node) : node;
  });

  function follow() {
    const named = new URLSearchParams(location.hash.slice(1)).has("trip");
    const wanted = "#" + new URLSearchParams(location.hash.slice(1));
    const found = trips.findIndex((trip) => tripAddress(trip.name) === wanted);
    $("#overview").hidden = found >= 0;
    $("#trip").hidden = found < 0;
    $("#missing").hidden = found >= 0 || !named;
    const place = list.rows.indexOf(found);
    if (found >= 0) showTrip(data, trips[found], place < 0 ? [] : [-1, 1].map((way) => trips[list.rows[place + way]]));
    else if (location.hash) $("#trips").scrollIntoView();
  }
  addEventListener("hashchange", follow);
  follow();
});
