// What is chosen, how that shows in the address, and the keys that change it.
"use strict";

/**
 * The function, variable and instruction that are chosen, and the variable's span there. An instruction
 * that the user has picked is pinned: another variable is then shown on the same line.
 */
const current = { function: undefined, variable: undefined, at: 0, span: OUT_OF_SCOPE, isPinned: false };

function fragment({ function: chosen, variable, at }) {
  return `#${new URLSearchParams({ function: chosen.name, ...(variable && { variable: variable.index }), at })}`;
}

/** The variable to open a function on: the first that matches the filter, and if possible has a cause to show. */
function firstVariable() {
  const all = sortedVariables(current.function.variables, "declared"), name = byId("variable-filter").value.trim();
  const exact = all.filter((it) => it.name === name), matching = exact.length ? exact : all;
  if (current.isPinned) {
    const here = matching.filter((it) => spanAt(it, current.at) !== OUT_OF_SCOPE);
    const own = here.filter((it) => it.inlined === current.function.instructions[current.at].inlined);
    return own.find((it) => isLost(spanAt(it, current.at))) ?? own[0] ?? here[0] ?? matching[0];
  }
  const hasCause = (it) => it.spans.some((span) => span.cause != null);
  return matching.find(hasCause) ?? matching.find(getsLost) ?? matching[0];
}

function openFunction(summary) {
  current.function = loadFunction(summary);
  zoom = 1;
  const { name, sourceName, declared, instructionCount, variableCount } = summary;
  titled(byId("function-name"), name).textContent = sourceName || name;
  byId("function-facts").textContent = [
    sourceLine(declared), report.binary ? counted(summary.size, "byte") : counted(instructionCount, "instruction"),
    counted(variableCount, "variable"),
    name !== sourceName && name,
  ].filter(Boolean).join(" · ");
  byId("function").hidden = false;
}

/** Chooses, and draws. What is not given stays if it can, and otherwise goes to a first gap. */
function go({ summary, variable, at }) {
  if (summary && summary.index !== current.function?.index) {
    openFunction(summary);
    current.isPinned = false;
    variable ??= firstVariable();
    current.variable = undefined;
    current.at = 0;
  }
  current.variable = variable ?? current.variable;
  if (variable && current.isPinned) at ??= onSameLine(variable);
  at ??= (variable?.spans.find(isLost) ?? variable?.spans[0])?.start ?? current.at;
  current.at = clamp(at, 0, current.function.instructions.length - 1);
  current.span = current.variable ? spanAt(current.variable, current.at) : OUT_OF_SCOPE;
  showOverview();
  showLanes();
  showCode();
  showAnswer();
  clearTimeout(addressTimer);
  addressTimer = setTimeout(updateAddress, 300);
}

/** The cursor, or if the variable is out of scope there, an instruction of that line at which it is not. */
function onSameLine(variable) {
  const { instructions } = current.function, { file, line } = lineInFrame(instructions[current.at], current.variable);
  const isInScope = (at) => spanAt(variable, at) !== OUT_OF_SCOPE;
  const isOnLine = (it) => [...framesOf(it)].some((place) => place.file === file && place.line === line);
  const other = isInScope(current.at) || !line ? -1 : instructions.findIndex((it, at) => isInScope(at) && isOnLine(it));
  return other < 0 ? current.at : other;
}

function pin(at) {
  current.isPinned = true;
  go({ at });
}

/** Opens a function at the line, address or inlined call that the filter names, if it names one. */
function goToMatch(summary) {
  go({ summary });
  const at = matching.find(current.function);
  if (at < 0) return;
  pin(at);
  go({ variable: firstVariable(), at });
}

/** While the address is one that was opened or gone back to: the choice that it led to. */
let isFollowed = false;

/** Makes the present choice one that Back returns to. */
function remember() {
  if (!isFollowed) updateAddress();
  if (current.function) history.pushState(null, "", fragment(current));
  isFollowed = false;
  byId("notice").hidden = true;
}

/** Browsers refuse changes of address that come as fast as a held key repeats. */
let addressTimer;

function updateAddress() {
  clearTimeout(addressTimer);
  if (!current.function || isFollowed === fragment(current)) return;
  history[isFollowed ? "pushState" : "replaceState"](null, "", fragment(current));
  if (isFollowed) byId("notice").hidden = true;
  isFollowed = false;
}

/** `#function=NAME`, with perhaps `variable`, as a name or an index, and `at`; or just what the filter takes. */
function followAddress(address) {
  const fields = new URLSearchParams(new URL(address).hash.slice(1));
  const name = fields.get("function") ?? [...fields.keys()][0], variable = fields.get("variable"), missing = [];
  const summary = report.functions.find((it) => it.name === name)
    ?? report.functions.find((it) => it.sourceName === name);
  if (summary) {
    go({ summary });
    const { variables, instructions } = current.function, at = fields.has("at") ? Number(fields.get("at")) : undefined;
    const chosen = variables.find((it) => String(it.index) === variable) ?? variables.find((it) => it.name === variable);
    if (variable !== null && !chosen) missing.push(`variable “${variable}” in ${summary.sourceName}`);
    if (at !== undefined && !instructions[at]) missing.push(`instruction “${fields.get("at")}” in ${summary.sourceName}`);
    current.isPinned = Boolean(instructions[at]);
    go({ variable: chosen, at: instructions[at] && at });
    if (chosen) zoomToSpan();
  } else {
    byId("function-filter").value = fields.has("function") ? "" : name ?? "";
    if (name && (fields.has("function") || matchingFunctions().length === 0)) {
      missing.push(`function, line or address “${name}”`);
      byId("function-filter").value = "";
    }
    applyFilters(true);
  }
  const notice = `The link does not resolve: this report has no ${missing.join(" and no ")}. What is shown below is something else.`;
  Object.assign(byId("notice"), { hidden: missing.length === 0, textContent: notice });
  isFollowed = current.function && fragment(current);
}

/** The function stays open if it still matches, unless the best match is asked for. */
function applyFilters(wantsBest) {
  const functions = matchingFunctions(), open = functions.find((it) => it.index === current.function?.index);
  if (functions.length === 0) showOverview(); else if (wantsBest || !open) goToMatch(functions[0]);
  if (!current.function) return;
  const name = byId("variable-filter").value.trim(), best = firstVariable();
  const stays = current.variable && contains(current.variable.name, name) && (best?.name !== name || current.variable.name === name);
  go({ variable: stays ? undefined : best });
}

/** Goes to the next or previous gap, on to other lanes when this one has no more. */
function goToGap(direction) {
  const lanes = direction > 0 ? laneList.items : laneList.items.toReversed();
  const from = current.span.start ?? current.at;
  for (const variable of lanes.slice(Math.max(0, lanes.indexOf(current.variable)))) {
    const isOnward = (span) => isLost(span) && (variable !== current.variable || (span.start - from) * direction > 0);
    const gap = direction > 0 ? variable.spans.find(isOnward) : variable.spans.findLast(isOnward);
    if (!gap) continue;
    current.isPinned = false;
    go({ variable, at: gap.start });
    return zoomToSpan();
  }
}

const KEYS = {
  "/": () => byId("function-filter").select(),
  v: () => byId("variable-filter").select(),
  ArrowLeft: () => pin(current.at - 1),
  ArrowRight: () => pin(current.at + 1),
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
    const overview = byId("listed").value === "variables" ? variableList : functionList;
    const list = event.target.id === "function-filter" ? overview : laneList;
    if (event.key === "Enter") laneList.view.focus();
    if (event.key.match(/^Arrow(Up|Down)$/)) list.onKey(event);
  } else if (Object.hasOwn(KEYS, event.key) && current.function) {
    event.preventDefault();
    KEYS[event.key]();
  }
});
for (const id of ["variable-filter", "shown", "variable-order"]) byId(id).addEventListener("input", () => applyFilters(false));
byId("function-filter").addEventListener("input", (event) => applyFilters(event.target.value.trim() !== ""));
for (const id of ["order", "listed"]) {
  byId(id).addEventListener("input", () => {
    showOverview();
    const list = byId("listed").value === "variables" ? variableList : functionList;
    if (list.items.length) list.choose(list.items[0], 0);
  });
}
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
