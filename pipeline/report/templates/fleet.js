
const percent = (share) => (share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`);

function driverColumns(drivers) {
  const cell = (i) => html("a", { href: drivers[i].page }, drivers[i].driver);
  return [
    { title: "Driver", css: "name", value: (i) => drivers[i].driver, cell },
    { title: "Trips", css: "n", value: (i) => drivers[i].trips, cell: (i) => thousands(drivers[i].trips) },
  ];
}

function showDrivers(drivers) {
  const [name, trips] = driverColumns(drivers);
  const figure = (title, key, cell) => ({ title, css: "n", value: (i) => drivers[i][key], cell: (i) => cell(drivers[i]) });
  const verdict = (d) => (d.referred ? html("span", { class: "tag alert" }, d.since ? `referred, since ${d.since}` : "referred") : "");
  const interval = (d) => html("small", {}, `(${Math.floor(100 * d.foreign_share_low)} to ${Math.ceil(100 * d.foreign_share_high) || 1}%)`);
  table($("#drivers"), {
    count: drivers.length,
    noun: "drivers",
    urgent: drivers.filter((d) => d.referred).length,
    names: (i) => [drivers[i].driver],
    columns: [
      name,
      { title: "Verdict", css: "bare", value: (i) => i, cell: (i) => verdict(drivers[i]) },
      figure("Second driver, probability", "second_driver_prob", (d) => probability(d.second_driver_prob)),
      figure("Foreign trips", "foreign_share", (d) => html("span", {}, percent(d.foreign_share), " ", interval(d))),
      trips,
      figure("Likely another driver", "flagged", (d) => thousands(d.flagged)),
      figure("Unusual driving", "unusual_driving", (d) => thousands(d.unusual_driving)),
    ],
    filters: [
      ["all drivers", () => true],
      ["referred", (i) => drivers[i].referred],
      ["not referred", (i) => !drivers[i].referred],
      ["with a finding on a trip", (i) => drivers[i].flagged + drivers[i].unusual_driving > 0],
    ],
  });
}

function showUnscored(drivers) {
  const columns = [...driverColumns(drivers), { title: "Why", value: (i) => drivers[i].notes }];
  table($("#unscored"), { count: drivers.length, noun: "these drivers", names: (i) => [drivers[i].driver], columns });
}

function showTrips(trips, drivers) {
  const driver = (i) => drivers[trips.driver[i]];
  const finding = (i) => trips.findings[trips.finding[i]];
  const link = (i) => html("a", { href: driver(i).page + tripAddress(trips.name[i]) }, trips.name[i]);
  const started = { title: "Started", css: "whole", value: (i) => trips.minute[i], cell: (i) => clock(trips.minute[i]) };
  table($("#trips"), {
    count: trips.count,
    loadRest: async () => Object.assign(trips, await unpack("trips-data")),
    noun: "trips",
    names: (i) => [driver(i).driver, trips.name[i], `${driver(i).driver}_${trips.name[i]}`],
    columns: [
      { title: "Trip", css: "name", value: (i) => trips.name[i], cell: link },
      { title: "Finding", css: "bare", value: (i) => finding(i) || null, cell: (i) => findingTag(finding(i)) },
      { title: "Probability own", css: "n", value: (i) => trips.prob[i], cell: (i) => probability(trips.prob[i]) },
      { title: "Driver", css: "text", value: (i) => driver(i).driver },
      ...(trips.timed ? [started] : []),
    ],
    filters: findingFilters(trips.findings, finding),
  });
}

start(async () => {
  const { scored, unscored } = await unpack("drivers-data");
  if (scored.length) showDrivers(scored);
  if (unscored.length) showUnscored(unscored);
  showTrips(await unpack("first-trips-data"), [...scored, ...unscored]);
});
