// The support tables: one for each engine, with a row for each direction and signature, and a column for each layout.

// Short names first, which puts fwd, the plain signatures and the plain layouts before the rest.
function sortedGroups(rows, facet) {
  return [...groupBy(rows, (row) => row[facet])].sort(([a], [b]) => a.length - b.length || a.localeCompare(b));
}

function supportTable([engine, rows]) {
  const layouts = sortedGroups(rows, "layout").map(([layout]) => layout);
  const headings = ["", "", ...layouts].map((text) => element("th", text));
  const bodies = sortedGroups(rows, "direction").map(([direction, ofDirection]) => {
    const lines = sortedGroups(ofDirection, "signature").map(([signature, ofSignature], index) => {
      const cells = groupBy(ofSignature, (row) => row.layout);
      return element(
        "tr",
        element("th", index ? "" : element("b", direction)),
        element("th", signature),
        layouts.map((layout) => element("td", cells.has(layout) && supportCell(cells.get(layout)))),
      );
    });
    return element("tbody", lines);
  });
  return element(
    "div.card",
    element("h3", engine),
    element("table", element("thead", element("tr", headings)), bodies),
  );
}

function supportCell(rows) {
  const byStatus = groupBy(rows, (row) => row.status);
  const total = (...statuses) => statuses.reduce((sum, status) => sum + (byStatus.get(status)?.length ?? 0), 0);
  const passed = total("passed", "xpassed");
  const checked = passed + total("failed", "xfailed");
  const tone = ["failed", "xfailed", "passed", "xpassed", "skipped", "unsupported"].find((status) =>
    byStatus.has(status),
  );
  const title = [...byStatus].map(([status, cases]) => `${count(cases.length)} ${status}`).join(", ");
  const { engine, direction, signature, layout } = rows[0];
  const onclick = () => showCases({ engine, direction, signature, layout });
  const text = checked ? `${passed < checked ? "✕" : "✓"} ${count(passed)} / ${count(checked)}` : tone;
  return element(`button.${tone}`, { title, onclick }, text);
}
