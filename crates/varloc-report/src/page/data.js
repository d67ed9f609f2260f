// Reads the compact data that html.rs writes, and answers questions about it.
"use strict";

/** The sign and name of each state. Those with a sign are gaps. */
const STATES = {
  register: { name: "register" },
  memory: { name: "memory" },
  constant: { name: "constant" },
  computed: { name: "computed" },
  pieces: { name: "in pieces" },
  entry_value: { name: "entry value" },
  overwritten: { sign: "✕", name: "overwritten" },
  lost_at_join: { sign: "Y", name: "lost at a join" },
  dropped: { sign: "∅", name: "dropped" },
  ended: { sign: "⊣", name: "ends", onlyInBinary: true },
  later: { sign: "…", name: "computed later", onlyInBinary: true },
  moved: { sign: "⇄", name: "moved code", onlyInBinary: true },
  stale: { sign: "≠", name: "out of date", onlyInBinary: true },
  unassigned: { sign: "○", name: "not yet assigned" },
  out_of_scope: { sign: "—", name: "out of scope" },
};

const readData = (id) => JSON.parse(document.getElementById(id).textContent);

const report = readData("summary");
report.functions = report.functions.map(
  ([name, sourceName, declared, [instructionCount, variableCount], [coverage, object], variableNames,
    inlinedNames, [address, size], lines], index) => ({
    index, name, sourceName, declared, instructionCount, variableCount, coverage, object, variableNames,
    inlinedNames, address: BigInt(address ?? 0), size, lines,
  }),
);

/** Adds a function's instructions and variables to its summary. */
function loadFunction(summary) {
  const data = readData(`function-${summary.index}`);
  const instructions = data.instructions.map(([offset, text, file, line, inlined]) =>
    ({ offset, text: data.texts[text], file, line, inlined: data.inlined[inlined] }));
  const blocks = data.blocks.map(([number, start, end, predecessors]) => ({ number, start, end, predecessors }));
  for (const block of blocks.filter((it) => it.start < it.end)) instructions[block.start].opens = block;

  const span = ([start, length, number, detail]) => {
    const state = data.states[number], run = { start, end: start + length, state };
    if (!STATES[state].sign) return { ...run, location: data.texts[detail] };
    if (state === "lost_at_join") return { ...run, block: blocks[detail], cause: startOf(blocks[detail]) };
    return { ...run, cause: detail };
  };
  const startOf = (block) => Math.min(block.start, instructions.length - 1);
  const variables = data.variables.map(([name, file, line, inlined, [located, in_scope], spans, against, passes], index) => ({
    index, file, line, against, passes, name: name || "(unnamed)",
    inlined: data.inlined[inlined], coverage: { located, in_scope }, spans: spans.map(span),
  }));
  const copies = new Map(data.inlined.map((call) => [call.function, call.copy]));
  for (const call of data.inlined) {
    call.parent = data.inlined[call.parent];
    call.name = copies.get(call.function) > 1 ? `${call.function} #${call.copy}` : call.function;
  }
  return { ...summary, instructions, blocks, variables };
}

/** The index of the first item that passes a test which, once passed, stays passed. */
function firstWhere(items, test) {
  let low = 0, high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) high = middle; else low = middle + 1;
  }
  return low;
}

const OUT_OF_SCOPE = { state: "out_of_scope" };

function spanAt(variable, at) {
  const span = variable.spans[firstWhere(variable.spans, (it) => it.end > at)];
  return span?.start <= at ? span : OUT_OF_SCOPE;
}

/** An instruction's line as a variable's own frame has it: in code inlined below that, the call's. */
function lineInFrame(instruction, variable) {
  const frames = new Set();
  for (let call = variable?.inlined; call; call = call.parent) frames.add(call);
  let line = instruction;
  for (let call = instruction.inlined; call && !frames.has(call); call = call.parent) line = call;
  return line;
}

/** The same, or that of the nearest instruction that has a line. */
function nearestLine(instructions, at, variable) {
  const MAX_DISTANCE = 64;
  for (let distance = 0; distance < MAX_DISTANCE; distance++) {
    const near = [instructions[at - distance], instructions[at + distance]].filter(Boolean);
    const place = near.map((it) => lineInFrame(it, variable)).find((it) => it.line);
    if (place) return place;
  }
  return variable ?? {};
}

const isLost = (span) => "cause" in span && span.state !== "unassigned";
const getsLost = (variable) => variable.spans.length === 0 || variable.spans.some(isLost);
const contains = (text, part) => text.toLowerCase().includes(part.trim().toLowerCase());
const shareOf = (coverage) => (coverage.in_scope ? coverage.located / coverage.in_scope : 1);
const percent = (coverage) =>
  (coverage.in_scope ? `${Math.floor((100 * coverage.located) / coverage.in_scope)}%` : "–");
const grouped = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
const address = ({ offset }) =>
  (report.unit === "bytes" ? `0x${(current.function.address + BigInt(offset)).toString(16)}` : `#${offset}`);
const spanLabel = (span) => span.location ?? `${STATES[span.state].sign} ${STATES[span.state].name}`;

const fileName = (file) => report.files[file]?.path.split(/[\\/]/).pop();

function sourceLine({ file, line }) {
  const name = fileName(file);
  return !line ? "" : name ? `${name}:${line}` : `line ${line}`;
}
