// The table of the variables of all functions.
"use strict";

const loadedVariables = new Map();

/** Without their spans, which only the function in view needs. */
function variablesOf(summary) {
  if (!loadedVariables.has(summary)) {
    const brief = ({ index, name, file, line, coverage, against }) => ({ summary, index, name, file, line, coverage, against });
    loadedVariables.set(summary, loadFunction(summary).variables.map(brief));
  }
  return loadedVariables.get(summary);
}

const variableList = new VirtualList("variables", {
  rowHeight: 24,
  empty: "No variable matches.",
  choose({ summary, index }, _, click) {
    if (click) remember();
    go({ summary });
    go({ variable: current.function.variables[index] });
    zoomToSpan();
  },
  row: (it) => make("div", "function",
    titled(make("code", "", it.name, make("small", "quiet", ` in ${it.summary.sourceName}`))),
    titled(make("span", "quiet", sourceLine(it))),
    make("span"),
    titled(make("span", "number", grouped(missingOf(it))), `${report.unit} in scope without a location`),
    meter(it.coverage, "ours"),
    meter(it.against, "theirs")),
});

/** The variables that match a name in the order of a menu, with those that have just that name first. */
function sortedVariables(variables, order) {
  const name = byId("variable-filter").value.trim(), isExact = (it) => it.name === name;
  return variables.filter((it) => contains(it.name, name)).sort((a, b) => isExact(b) - isExact(a) || ORDERS[order](a, b));
}

let listedVariables = {};

function showVariables(functions) {
  const key = ["function-filter", "variable-filter", "order"].map((id) => byId(id).value).join("\n");
  if (listedVariables.key !== key) {
    const all = functions.flatMap(variablesOf).filter((it) => it.coverage.in_scope > 0);
    listedVariables = { key, items: sortedVariables(all, byId("order").value) };
  }
  const { items } = listedVariables;
  byId("function-count").textContent = grouped(items.length);
  const isChosen = (it) => it.summary.index === current.function?.index && it.index === current.variable?.index;
  variableList.show(items, items.findIndex(isChosen));
}
