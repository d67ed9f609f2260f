// The totals, and the table of coverage by function.
"use strict";

const missingOf = ({ coverage }) => coverage.in_scope - coverage.located;
const ORDERS = {
  share: (a, b) => shareOf(a.coverage) - shareOf(b.coverage) || b.coverage.in_scope - a.coverage.in_scope,
  missing: (a, b) => missingOf(b) - missingOf(a),
  name: (a, b) => (a.sourceName ?? a.name).localeCompare(b.sourceName ?? b.name),
  declared: (a, b) => a.index - b.index,
};

function meter(coverage, className) {
  if (!coverage) return make("span");
  const filled = make("span");
  filled.style.width = `${coverage.in_scope ? 100 * shareOf(coverage) : 0}%`;
  const cell = make("span", `share ${className}`, make("span", "number", percent(coverage)), make("span", "meter", filled));
  return titled(cell, `${grouped(coverage.located)} of ${grouped(coverage.in_scope)} ${report.unit} in scope`);
}

const functionList = new VirtualList("functions", {
  rowHeight: 24,
  empty: report.functions.length ? "No function matches." : "No function has debug information. Compile with -g.",
  choose(summary, _, click) {
    if (click) remember();
    goToMatch(summary);
  },
  row: (it) => make("div", "function",
    titled(make("code", "", it.sourceName || it.name), it.name),
    titled(make("span", "quiet", sourceLine(it.declared))),
    make("span", "number", grouped(it.variableCount)),
    titled(make("span", "number", grouped(missingOf(it))), `${report.unit} in scope without a location`),
    meter(it.coverage, "ours"),
    meter(it.object, "theirs")),
});

let matching = {};

/** The best matches first: a name that is typed in full comes before those that contain it. */
function matchingFunctions() {
  const [text, variable, order] = ["function-filter", "variable-filter", "order"].map((id) => byId(id).value);
  const key = [text, variable, order].join("\n"), name = variable.trim().toLowerCase();
  if (matching.key !== key) {
    const { rank, find } = query(text);
    const ranked = report.functions.map((it) => ({ it, own: rank(it), held: name ? bestRank(it.variableNames, name) : 0 }));
    const found = ranked.filter(({ own, held }) => own + held < Infinity);
    found.sort((a, b) => a.own - b.own || a.held - b.held || ORDERS[order](a.it, b.it));
    matching = { key, find, functions: found.map(({ it }) => it) };
  }
  return matching.functions;
}

function showOverview() {
  const functions = matchingFunctions(), all = report.functions.length, ofVariables = byId("listed").value === "variables";
  byId("functions").hidden = ofVariables;
  byId("variables").hidden = !ofVariables;
  byId("count-heading").textContent = ofVariables ? "" : "Variables";
  if (ofVariables) return showVariables(functions);
  byId("function-count").textContent = functions.length === all ? grouped(all) : `${functions.length} of ${all}`;
  functionList.show(functions, functions.findIndex((it) => it.index === current.function?.index));
}

function showTotals() {
  document.title = `${report.title} · varloc report`;
  const other = report.against ?? "the object's own DWARF";
  const theirs = report.object ? [`; ${other}, in `, make("b", "", percent(report.object))] : [];
  byId("totals").append(
    make("code", "", report.title), `: ${report.binary ? "its DWARF" : "varloc"} locates variables in `,
    make("b", "", percent(report.coverage)), ` of ${grouped(report.coverage.in_scope)} ${report.unit} in scope`, ...theirs, ".");
  Object.assign(byId("object-heading"), { hidden: !report.object, textContent: `Located by ${other}` });
  if (report.against) document.body.style.setProperty("--shares", "76px");
  if (report.binary) {
    byId("own-heading").textContent = "Located";
    byId("instructions-title").textContent = "Runs of code";
  }

  const warnings = byId("warnings");
  warnings.hidden = report.warnings.length === 0;
  warnings.firstElementChild.append(counted(report.warnings.length, "warning"));
  for (const text of report.warnings) warnings.lastElementChild.append(make("li", "", text));
}
