// One case: its line in a list, and its findings, pictures and reproducer.

const MAP_SIDE = 168;

function caseRow(row, open = false) {
  const label = [row.engine, row.variant, row.name].filter(Boolean).join(" · ");
  const summary = [
    element(`span.badge.${row.status}`, row.status),
    element("code", row.id),
    element("span.muted", label),
  ];
  return disclosure("case", summary, () => [caseDetail(row)], open);
}

function caseDetail(row) {
  const facts = [
    `on ${row.device}`,
    row.version && `version ${row.version}`,
    row.contracts && `allowed: ${row.contracts}`,
    row.rule && `judged by the rule of ${row.rule}`,
    row.share !== null && `error ${row.share} of the bound`,
  ];
  const commands = [row.repro.replaceAll(data.idMark, () => row.id), ...(row.vendor ?? [])].filter(Boolean);
  return element(
    "div.detail",
    (row.findings ?? []).map(findingDetail),
    row.reason && element("p", row.reason),
    element("p.muted", facts.filter(Boolean).join(" · ")),
    commands.map(copyable),
  );
}

function findingDetail(finding) {
  const probe = finding.probe && !finding.message.includes(" probe") && `(${finding.probe} probe)`;
  const contract = finding.contract && `The contract ${finding.contract} would explain it.`;
  return element(
    "div.finding",
    element("p", element("b", finding.kind), ` ${finding.message} `, probe && element("span.muted", probe)),
    [finding.where, finding.explanation, contract].filter(Boolean).map((text) => element("p.muted", text)),
    element(
      "div.evidence",
      (finding.maps ?? []).map(wrongMap),
      finding.mismatches && mismatchTable(finding.mismatches),
    ),
  );
}

function mismatchTable(rows) {
  const line = (tag, cells) =>
    element(
      "tr",
      cells.map((cell) => element(tag, cell)),
    );
  const heading = line("th", ["index", "got", "expected", "accepted"]);
  return element(
    "table.numbers",
    heading,
    rows.map((cells) => line("td", cells)),
  );
}

// One pixel for each cell of the grid. Even a single wrong element gets a colour that shows.
function wrongMap({ axes, extents, counts }) {
  const [height, width] = [counts.length, counts[0]?.length ?? 0];
  const canvas = element("canvas", {
    width,
    height,
    role: "img",
    ariaLabel: `Wrong elements by ${axes.join(" and ")}`,
  });
  const side = (cells) => `${Math.min(MAP_SIDE, Math.max(64, 28 * cells))}px`;
  Object.assign(canvas.style, { width: side(width), height: side(height) });
  const pen = canvas.getContext("2d");
  const most = Math.max(...counts.map((cells) => Math.max(...cells)));
  pen.fillStyle = themeColour("failed");
  counts.forEach((cells, y) =>
    cells.forEach((wrong, x) => {
      pen.globalAlpha = wrong ? 0.35 + (0.65 * wrong) / most : 0;
      pen.fillRect(x, y, 1, 1);
    }),
  );
  const axis = (place, index) =>
    element(
      `div.axis.${place}`,
      element("span", "0"),
      element("b", axes[index]),
      element("span", count(extents[index] - 1)),
    );
  return element("figure", axis("rows", 0), canvas, axis("columns", 1));
}
