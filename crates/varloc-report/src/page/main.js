// What is chosen, how that shows in the address, and the keys that change it.
"use strict";

/** The function, variable and instruction that are chosen, and the variable's span there. */
const current = { function: undefined, variable: undefined, at: 0, span: OUT_OF_SCOPE };

function fragment({ function: chosen, variable, at }) {
  return `#${new URLSearchParams({ function: chosen.name, ...(variable && { variable: variable.index }), at })}`;
}

/** The variable to open a function on: the first that matches the filter, and if possible has a cause to show. */
function firstVariable() {
  const matching = current.function.variables.filter((it) => contains(it.name, byId("variable-filter").value));
  const hasCause = (it) => it.spans.some((span) => span.cause != null);
  return matching.find(hasCause) ?? matching.find(getsLost) ?? matching[0];
}

function openFunction(summary) {
  current.function = loadFunction(summary);
  zoom = 1;
  const { name, sourceName, declared, instructionCount, variableCount } = summary;
  titled(byId("function-name"), name).textContent = sourceName || name;
  byId("function-facts").textContent = [
    sourceLine(declared), counted(instructionCount, "instruction"), counted(variableCount, "variable"),
    name !== sourceName && name,
  ].filter(Boolean).join(" · ");
  byId("function").hidden = false;
}

/** Chooses, and draws. What is not given stays if it can, and otherwise goes to a first gap. */
function go({ summary, variable, at }) {
  if (summary && summary.index !== current.function?.index) {
    openFunction(summary);
    variable ??= firstVariable();
    current.variable = undefined;
    current.at = 0;
  }
  current.variable = variable ?? current.variable;
  at ??= (variable?.spans.find(isLost) ?? variable?.spans[0])?.start ?? current.at;
  current.at = clamp(at, 0, current.function.instructions.length - 1);
  current.span = current.variable ? spanAt(current.variable, current.at) : OUT_OF_SCOPE;
  showFunctions(matchingFunctions(), current.function);
  showLanes();
  showCode();
  showAnswer();
  clearTimeout(addressTimer);
  addressTimer = setTimeout(updateAddress, 300);
}

/** Browsers refuse changes of address that come as fast as a held key repeats. */
let addressTimer;

function updateAddress() {
  clearTimeout(addressTimer);
  if (current.function) history.replaceState(null, "", fragment(current));
}

/** `#function=NAME`, with perhaps `variable`, as a name or an index, and `at`; or just `#NAME`. */
function followAddress(address) {
  const fields = new URLSearchParams(new URL(address).hash.slice(1));
  const name = fields.get("function") ?? [...fields.keys()][0], variable = fields.get("variable");
  const summary = report.functions.find((it) => it.name === name)
    ?? report.functions.find((it) => it.sourceName === name);
  if (!summary) {
    byId("function-filter").value = name ?? "";
    return applyFilters();
  }
  go({ summary });
  const { variables } = current.function, at = Number.parseInt(fields.get("at"), 10);
  const chosen = variables.find((it) => String(it.index) === variable) ?? variables.find((it) => it.name === variable);
  go({ variable: chosen, at: Number.isNaN(at) ? undefined : at });
  if (chosen) zoomToSpan();
}

function applyFilters() {
  const functions = matchingFunctions();
  const summary = functions.find((it) => it.index === current.function?.index) ?? functions[0];
  if (summary) go({ summary }); else showFunctions(functions);
  if (!current.function) return;
  const stays = current.variable && contains(current.variable.name, byId("variable-filter").value);
  go({ variable: stays ? undefined : firstVariable() });
}

/** Goes to the next or previous gap, on to other lanes when this one has no more. */
function goToGap(direction) {
  const lanes = direction > 0 ? laneList.items : laneList.items.toReversed();
  const from = current.span.start ?? current.at;
  for (const variable of lanes.slice(Math.max(0, lanes.indexOf(current.variable)))) {
    const isOnward = (span) => isLost(span) && (variable !== current.variable || (span.start - from) * direction > 0);
    const gap = direction > 0 ? variable.spans.find(isOnward) : variable.spans.findLast(isOnward);
    if (!gap) continue;
    go({ variable, at: gap.start });
    return zoomToSpan();
  }
}

const KEYS = {
  "/": () => byId("function-filter").select(),
  v: () => byId("variable-filter").select(),
  ArrowLeft: () => go({ at: current.at - 1 }),
  ArrowRight: () => go({ at: current.at + 1 }),
  n: () => goToGap(1),
  p: () => goToGap(-1),
  c: () => document.querySelector(".to-cause")?.click(),
  "+": () => zoomBy(2),
  "=": () => zoomBy(2),
  "-": () => zoomBy(1 / 2),
  0: () => zoomBy(0),
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  if (event.target.matches("input[type=search]")) {
    const list = event.target.id === "function-filter" ? functionList : laneList;
    if (event.key === "Enter") laneList.view.focus();
    if (event.key.match(/^Arrow(Up|Down)$/)) list.onKey(event);
  } else if (Object.hasOwn(KEYS, event.key) && current.function) {
    event.preventDefault();
    KEYS[event.key]();
  }
});
for (const id of ["function-filter", "variable-filter", "shown"]) byId(id).addEventListener("input", applyFilters);
byId("order").addEventListener("input", () => {
  const [summary] = matchingFunctions();
  if (summary) go({ summary });
});
byId("zoom-fit").addEventListener("click", KEYS[0]);
byId("zoom-in").addEventListener("click", KEYS["+"]);
byId("zoom-out").addEventListener("click", KEYS["-"]);
// Back returns to the address that a link is followed from.
byId("answer").addEventListener("click", updateAddress);
// The timer may have replaced the address again by the time that this event comes.
window.addEventListener("hashchange", (event) => followAddress(event.newURL));

showTotals();
showLegend();
followAddress(location.href);
