// Reads the data, and shows the cases that pass the filters.

const FACETS = ["status", "engine", "device", "variant", "direction", "signature", "layout", "kind"];
const data = JSON.parse($("#data").textContent);
const allRows = data.chunks.flatMap(readRows);
const signatures = distinctValues("signature");
const controls = { search: $("#search") };
let shownRows = allRows;

// Each row is a copy of one object: built up key by key, it would become a slow dictionary.
function readRows({ columns, details }) {
  const entries = Object.entries(columns);
  const first = Object.fromEntries(entries.map(([name, { values }]) => [name, values[0]]));
  const varying = entries.filter(([, { indices }]) => indices);
  const blank = { ...first, text: null };
  return columns.id.indices.map((_, index) => {
    const row = { ...blank, ...details[index] };
    for (const [name, { values, indices }] of varying) row[name] = values[indices[index]];
    return row;
  });
}

function distinctValues(name) {
  return [...new Set(data.chunks.flatMap((chunk) => chunk.columns[name].values))];
}

function searchText(row) {
  const findings = (row.findings ?? []).flatMap((finding) => [finding.kind, finding.message, finding.where]);
  row.text ??= [row.id, row.engine, row.variant, row.name, row.reason, row.cause, ...findings].join(" ").toLowerCase();
  return row.text;
}

function filteredRows() {
  const words = controls.search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = FACETS.map((name) => [name, controls[name]?.value]).filter(([, value]) => value);
  return allRows.filter(
    (row) =>
      chosen.every(([name, value]) => row[name] === value) && words.every((word) => searchText(row).includes(word)),
  );
}

function showCases(values) {
  for (const [name, value] of Object.entries(values)) if (controls[name]) controls[name].value = value;
  render();
  $(shownRows.some((row) => row.status === "failed") ? "#failures" : "#cases").scrollIntoView();
}

function fill(section, nodes, whenEmpty) {
  $(`${section} > div`).replaceChildren(...(nodes.length ? nodes : [element("p.muted", whenEmpty)]));
}

function causeGroup(rows, index) {
  const { engine, cause } = rows[0];
  const shared = ["direction", "signature", "layout", "variant"]
    .map((name) => rows.every((row) => row[name] === rows[0][name]) && rows[0][name])
    .filter(Boolean);
  const summary = [
    element("span.badge.failed", count(rows.length)),
    element("b", cause),
    element("span", engine),
    rows.length > 1 && shared.length > 0 && element("span.muted", `all ${shared.join(", ")}`),
  ];
  return disclosure("card", summary, () => paged(rows, (row, place) => caseRow(row, place === 0), 5), index === 0);
}

function changeGroups() {
  const changed = groupBy(shownRows, (row) => row.change);
  const group = (title, tone, items, build) =>
    disclosure("card", [element(`span.badge.${tone}`, count(items.length)), element("b", title)], () =>
      paged(items, build),
    );
  const groups = data.changes
    .filter((title) => changed.has(title))
    .map((title) => group(title, changed.get(title)[0].status, changed.get(title), (row) => caseRow(row)));
  const missingRow = (label) => element("div.case", "was ", element("code", label));
  return data.missing.length ? [...groups, group("missing", "failed", data.missing, missingRow)] : groups;
}

function render() {
  shownRows = filteredRows();
  for (const name of FACETS) controls[name]?.classList.toggle("chosen", Boolean(controls[name].value));
  const isFiltered = shownRows.length < allRows.length;
  $("#matching").textContent = isFiltered ? `${count(shownRows.length)} of ${count(allRows.length)}` : "";
  const failed = shownRows.filter((row) => row.status === "failed");
  const causes = [...groupBy(failed, (row) => `${row.engine}\n${row.cause}`).values()].sort(
    (a, b) => b.length - a.length,
  );
  fill("#failures", paged(causes, causeGroup), isFiltered ? "No failure matches." : "No case failed.");
  fill("#support", [...groupBy(shownRows, (row) => row.engine)].map(supportTable), "No case matches.");
  fill(
    "#cases",
    paged(shownRows, (row) => caseRow(row, shownRows.length === 1)),
    "No case matches.",
  );
  if (data.changes) fill("#changes", changeGroups(), "Nothing changed.");
  showTimes(shownRows);
  drawPlot(shownRows);
}

function showHeader() {
  const byStatus = groupBy(allRows, (row) => row.status);
  $("#verdict").textContent = data.verdict;
  $("#verdict").className = data.tone;
  $("#setting").textContent = data.setting;
  $("#gaps").append(...data.gaps.map((gap) => element("p.warning", gap)));
  for (const status of data.statuses) {
    const total = byStatus.get(status)?.length ?? 0;
    const properties = { disabled: !total, onclick: () => showCases({ status }) };
    $("#tiles").append(element(`button.card.${status}`, properties, element("b", count(total)), status));
  }
}

function showFilters() {
  for (const name of FACETS) {
    const values = distinctValues(name);
    if (values.length < 2) continue;
    const options = values
      .filter(Boolean)
      .sort()
      .map((value) => new Option(value, value));
    controls[name] = element("select", { name, ariaLabel: name }, new Option(name, ""), options);
    $("#facets").append(controls[name]);
  }
  let pending;
  $("#filters").oninput = $("#filters").onreset = () => {
    clearTimeout(pending);
    pending = setTimeout(render, 80);
  };
  $("#filters").onsubmit = (event) => event.preventDefault();
}

function showEnvironments() {
  const terms = (facts) => Object.entries(facts).flatMap(([name, text]) => [element("dt", name), element("dd", text)]);
  const card = (facts, index) =>
    disclosure("card", `Run ${index + 1}`, () => [element("dl", terms(facts))], index === 0);
  fill("#environment", paged(data.environments, card), "The files record no environment.");
}

$("#changes").hidden = !data.changes;
$("#coverage").hidden = !data.coverage.length;
fill("#coverage", data.coverage.map(markedSource), "");
showHeader();
showFilters();
showEnvironments();
render();
addEventListener("resize", () => drawPlot(shownRows));
