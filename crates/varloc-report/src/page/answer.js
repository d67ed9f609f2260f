// Says in words where the chosen variable is at the cursor, or why it is nowhere.
"use strict";

const LOCATIONS = {
  register: "It is in a register.",
  memory: "It is in memory. “frame” stands for the function's frame base.",
  constant: "It has this constant value here, so it needs no place.",
  computed: "Nothing holds it as it is, but the debugger can compute it.",
  pieces: "It is split. Any bits that are not named here are optimized out.",
  entry_value: "It follows from what a register held on entry. A debugger can show it only if the caller's "
    + "debug information says what was passed; otherwise it prints <optimized out>.",
};

function declaration(variable) {
  const LONGEST_CHAIN = 8, parts = [`declared at ${sourceLine(variable) || "no line"}`];
  for (let call = variable.inlined; call && parts.length <= LONGEST_CHAIN; call = call.parent) {
    parts.push(`in ${call.name} inlined at ${sourceLine(call) || "no line"}`);
  }
  return parts.join(", ");
}

function linkTo(at, className, ...children) {
  return Object.assign(make("a", className, ...children), { href: fragment({ ...current, at }) });
}

function describe(instruction) {
  const place = lineInFrame(instruction, current.variable), own = sourceLine(instruction);
  const inside = place !== instruction && `inside ${instruction.inlined.name}${own && ` at ${own}`}`;
  const { instructions } = current.function;
  const near = !place.line && sourceLine(nearestLine(instructions, instructions.indexOf(instruction), current.variable));
  return [address(instruction), near ? `near ${near}` : sourceLine(place), inside].filter(Boolean).join(", ");
}

function reason(span) {
  const { instructions, blocks } = current.function, cause = instructions[span.cause];
  const culprit = cause && [linkTo(span.cause, "to-cause", report.binary ? "the code" : make("code", "", cause.text)), ` (${describe(cause)})`];
  const passes = current.variable.passes ? ` Its values were dropped by ${current.variable.passes}.` : "";
  switch (span.state) {
    case "overwritten":
      return ["The last copy of its value was overwritten by ", ...culprit, "."];
    case "ended":
      return ["Its location ends with ", ...culprit, ". The compiler does not say why."];
    case "later":
      return ["Its value is only computed later, by ", ...culprit, "."];
    case "moved":
      return ["This code was moved or merged, and the variable differs between the places that it stands for."];
    case "stale":
      return ["A store to it was deleted or delayed, so its memory is out of date from ", ...culprit, " on."];
    case "lost_at_join": {
      if (report.binary) return ["Paths meet before ", ...culprit, ", and no one place holds its value on all of them."];
      const MOST = 12, { number, predecessors } = span.block;
      const paths = predecessors.slice(0, MOST).map((index) => blocks[index]).flatMap((from, index) =>
        [index ? ", " : " from ", linkTo(Math.max(from.start, from.end - 1), "", `bb.${from.number}`)]);
      const more = predecessors.length > MOST ? ` and ${predecessors.length - MOST} more` : "";
      return ["The paths", ...paths, more, " meet at ", linkTo(span.cause, "to-cause", `bb.${number}`),
        ` (${describe(cause)}), and no one place holds its value on all of them.`];
    }
    case "dropped":
      return culprit
        ? ["It was dropped before code generation: the compiler left no usable value for its assignment just before ", ...culprit, ".", passes]
        : ["It was dropped before code generation: the optimizer removed it altogether, and the machine code never mentions it.", passes];
    case "unassigned":
      return ["No assignment to it lies on the way here, or the compiler kept no record of one."];
    default:
      return [current.variable.spans.length
        ? "This instruction is outside its block or inlined call, so a debugger does not list it."
        : "The optimizer left no instruction of its block, so a debugger never lists it."];
  }
}

function showAnswer() {
  const { variable, span, at } = current, instruction = current.function.instructions[at];
  const answer = byId("answer");
  answer.classList.toggle("lost", isLost(span));
  if (!variable || !instruction) return answer.replaceChildren(make("p", "", "There is no variable to follow here."));

  const verdict = span.location ? ["is ", make("code", "", span.location)]
    : [isLost(span) ? "is optimized out" : `is ${STATES[span.state].name}`];
  answer.replaceChildren(
    make("p", "", make("b", "", make("code", "", variable.name), " ", ...verdict), ` at ${describe(instruction)}. `,
      make("small", "quiet", `(${declaration(variable)})`)),
    make("p", "", ...(span.location ? [LOCATIONS[span.state]] : reason(span))));
}
