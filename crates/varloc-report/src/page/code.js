// The source and the instructions, each with the state of the chosen variable beside it.
"use strict";

const instructionList = new VirtualList("instructions", {
  rowHeight: 20,
  empty: "The function has no code.",
  choose: (_, at) => pin(at),
  row(instruction, at) {
    const isCause = current.span.cause === at;
    const row = make("div", "instruction",
      make("span", "quiet", instruction.opens ? `bb.${instruction.opens.number}` : ""),
      make("span", "quiet number", address(instruction)),
      titled(make("span", "quiet number", lineInFrame(instruction, current.variable).line || ""), describe(instruction)),
      titled(make("code", "", isCause ? "▶ " : "", instruction.text)),
      current.variable ? badge(spanAt(current.variable, at)) : "");
    row.classList.toggle("block-start", Boolean(instruction.opens));
    row.classList.toggle("cause", isCause);
    return row;
  },
});

/** The instructions of a line at which the chosen variable is in scope, or else all of them. */
function visitsOf(line) {
  const inScope = line.code.filter((at) => current.variable && spanAt(current.variable, at) !== OUT_OF_SCOPE);
  return inScope.length ? inScope : line.code;
}

const sourceList = new VirtualList("source", {
  rowHeight: 20,
  empty: "No source line is known.",
  canChoose: (line) => line.code.length > 0,
  choose(line) {
    const visits = visitsOf(line), isOnLine = visits.includes(current.at);
    pin((isOnLine && visits.find((at) => at > current.at)) || visits[0]);
  },
  row(line) {
    const visits = current.variable ? visitsOf(line) : [];
    const spans = (visits.includes(current.at) ? [current.at, ...visits] : visits).map((at) => spanAt(current.variable, at));
    const labels = [...new Set(spans.map(spanLabel))], state = spans.length ? badge(spans[0]) : "";
    if (labels.length > 1) titled(state, labels.join("\n")).append(` +${labels.length - 1}`);
    return make("div", line.code.length ? "line" : "line no-code",
      make("span", "quiet number", line.number ?? "⋮"),
      titled(make("code", "", line.text)),
      state);
  },
});

/** The lines of a file that the page has or that have code, with a row for each stretch left out. */
function linesOf(file, places) {
  const texts = Object.entries(report.files[file]?.lines ?? {});
  const lines = new Map(texts.map(([number, text]) => [Number(number), { number: Number(number), text, code: [] }]));
  places.forEach(({ file: own, line: number }, at) => {
    if (own !== file || !number) return;
    if (!lines.has(number)) lines.set(number, { number, text: "", code: [] });
    lines.get(number).code.push(at);
  });
  return [...lines.values()].sort((a, b) => a.number - b.number).flatMap((line, index, all) =>
    (texts.length && all[index - 1]?.number < line.number - 1 ? [{ text: "", code: [] }, line] : [line]));
}

const SOURCE_NOTES = {
  missing: "was not found when the report was made, so only its line numbers are shown.",
  changed: "has changed since it was compiled, so its lines may not be the right ones.",
};

function showCode() {
  const { instructions, declared } = current.function, { variable, at } = current;
  const beside = variable ? `with the state of “${variable.name}” just before each runs` : "";
  byId("instructions-note").textContent = beside;
  instructionList.show(instructions, at);

  const frame = variable?.inlined;
  if (!current.function.source || current.function.source.frame !== frame) {
    current.function.source = { frame, places: instructions.map((it) => lineInFrame(it, variable)), files: new Map() };
  }
  const { places, files } = current.function.source;
  // Code without a line shows the source of the code after it.
  const place = places.find((it, index) => index >= at && it.line) ?? places.findLast((it) => it.line) ?? declared;
  const file = report.files[place.file], note = SOURCE_NOTES[file?.status];
  titled(byId("source-path"), file?.path ?? "").textContent = fileName(place.file) ?? "";
  Object.assign(byId("source-note"), { hidden: !note, textContent: note ? `${file.path} ${note}` : "" });
  if (!files.has(place.file)) files.set(place.file, linesOf(place.file, places));
  const lines = files.get(place.file);
  sourceList.show(lines, lines.findIndex((it) => it.number === place.line));
}
