// The totals, and the table of coverage by function.
"use strict";

const missingOf = ({ coverage }) => coverage.in_scope - coverage.located;
const ORDERS = {
  share: (a, b) => shareOf(a.coverage) - shareOf(b.coverage) || b.coverage.in_scope - a.coverage.in_scope,
  missing: (a, b) => missingOf(b) - missingOf(a),
  name: (a, b) => a.sourceName.localeCompare(b.sourceName),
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
  choose: (summary) => go({ summary }),
  row: (it) => make("div", "function",
    titled(make("code", "", it.sourceName || it.name), it.name),
    titled(make("span", "quiet", sourceLine(it.declared))),
    make("span", "number", grouped(it.variableCount)),
    titled(make("span", "number", grouped(missingOf(it))), `${report.unit} in scope without a location`),
    meter(it.coverage, "ours"),
    meter(it.object, "theirs")),
});

function matchingFunctions() {
  const name = byId("function-filter").value, variable = byId("variable-filter").value;
  const matches = (it) => (contains(it.name, name) || contains(it.sourceName, name))
    && (!variable.trim() || it.variableNames.some((each) => contains(each, variable)));
  return report.functions.filter(matches).sort(ORDERS[byId("order").value]);
}

function showFunctions(functions, current) {
  const all = report.functions.length;
  byId("function-count").textContent = functions.length === all ? grouped(all) : `${functions.length} of ${all}`;
  functionList.show(functions, functions.findIndex((it) => it.index === current?.index));
}

function showTotals() {
  document.title = `${report.title} · varloc report`;
  const theirs = report.object ? ["; the object's own DWARF, in ", make("b", "", percent(report.object))] : [];
  byId("totals").append(
    make("code", "", report.title), ": varloc locates variables in ", make("b", "", percent(report.coverage)),
    ` of ${grouped(report.coverage.in_scope)} ${report.unit} in scope`, ...theirs, ".");
  byId("object-heading").hidden = !report.object;

  const warnings = byId("warnings");
  warnings.hidden = report.warnings.length === 0;
  warnings.firstElementChild.append(counted(report.warnings.length, "warning"));
  for (const text of report.warnings) warnings.lastElementChild.append(make("li", "", text));
}
