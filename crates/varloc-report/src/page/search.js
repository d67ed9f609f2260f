// Reads what is typed into the filter of functions: a name, FILE:LINE, or an address.
"use strict";

/** 0 for the name itself, 1 for the end of a qualified name, 2 for a part, and Infinity for no match. */
function nameRank(name, wanted) {
  const own = name.toLowerCase();
  return own === wanted ? 0 : own.endsWith(`::${wanted}`) ? 1 : own.includes(wanted) ? 2 : Infinity;
}

const bestRank = (names, wanted) => names.reduce((best, it) => Math.min(best, nameRank(it, wanted)), Infinity);

/** Code that is inlined into a call is in that call's frame too. */
function* framesOf(instruction) {
  yield instruction;
  for (let call = instruction.inlined; call; call = call.parent) yield call;
}

/**
 * `rank` orders the functions that match, and `find` gives the instruction to go to in one that is loaded.
 * A line without code stands for the next that has some, as in a debugger.
 */
function query(text) {
  const wanted = text.trim(), [, path, number] = wanted.match(/^(.*[^:]):(\d+)$/) ?? [];
  if (path) {
    const isFile = (file) => `/${report.files[file]?.path.replaceAll("\\", "/")}`.endsWith(`/${path.replace(/^\.?\//, "")}`);
    const linesOf = (summary) => Object.entries(summary.lines).flatMap(([file, lines]) => (isFile(file) ? lines : []));
    const line = report.functions.flatMap(linesOf).reduce((best, it) => (it >= number && it < best ? it : best), Infinity);
    const isHere = (place) => place.line === line && isFile(place.file);
    return {
      rank: (summary) => (linesOf(summary).includes(line) ? 0 : Infinity),
      find: ({ instructions }) => instructions.findIndex((it) => [...framesOf(it)].some(isHere)),
    };
  }
  if (/^0x[\da-f]+$/i.test(wanted) && report.unit === "bytes") {
    // Without a binary, addresses count from each function's start.
    const offsetIn = (summary) => Number(BigInt(wanted) - summary.address);
    const holds = (summary) => offsetIn(summary) >= 0 && offsetIn(summary) < summary.size;
    return {
      rank: (summary) => (holds(summary) ? (report.binary ? summary.size : 0) : Infinity),
      find: (loaded) => firstWhere(loaded.instructions, (it) => it.offset > offsetIn(loaded)) - 1,
    };
  }
  const name = wanted.toLowerCase();
  const ownRank = (summary) => (name ? bestRank([summary.name, summary.sourceName], name) : 0);
  const inlinedRank = (summary) => bestRank(summary.inlinedNames, name) + 0.5;
  return {
    rank: (summary) => Math.min(ownRank(summary), inlinedRank(summary)),
    find(loaded) {
      const rank = inlinedRank(loaded);
      if (ownRank(loaded) < rank) return -1;
      const isCall = (frame) => frame.function && nameRank(frame.function, name) < rank;
      return loaded.instructions.findIndex((it) => [...framesOf(it)].some(isCall));
    },
  };
}
