// A lane for each variable, over an axis of instructions.
"use strict";

const WIDEST_INSTRUCTION = 120, NARROWEST_LABEL = 14;

const labelWidth = () => document.querySelector(".axis-row .label").offsetWidth;

/** 1 fits the whole function in. */
let zoom = 1;

const laneList = new VirtualList("lanes", {
  rowHeight: 24,
  empty: "No variable to show.",
  row: lane,
  choose(variable, _, click) {
    const x = click ? click.clientX - laneList.view.getBoundingClientRect().left - labelWidth() : -1;
    // Spans are drawn at least a pixel wide, so the one that was hit is a better guide than the pixel.
    const { start = 0, end = Infinity } = click?.target.span ?? {};
    const { scale, left } = viewport();
    const at = x >= 0 ? clamp(Math.floor((x + left) / scale), start, end - 1) : undefined;
    const stays = !click && spanAt(variable, current.at) !== OUT_OF_SCOPE;
    if (click) remember();
    if (at !== undefined) current.isPinned = false;
    go({ variable, at: stays ? current.at : at });
    if (click) zoomToSpan();
  },
});

/** In pixels: the width of an instruction, and the part of the lanes that is in view. */
function viewport() {
  const width = Math.max(1, laneList.view.clientWidth - labelWidth()), left = laneList.view.scrollLeft;
  const count = Math.max(1, current.function?.instructions.length ?? 1);
  return { scale: (zoom * width) / count, left, right: left + width, width };
}

function placed(element, left, width) {
  element.style.left = `${left}px`;
  if (width) element.style.width = `${width}px`;
  return element;
}

function lane(variable) {
  const { scale, left, right } = viewport(), { spans } = variable;
  const here = spanAt(variable, current.at), isChosen = variable === current.variable;
  const track = make("div", "track");
  let drawnTo = -1, lostTo = -1;
  for (let at = firstWhere(spans, (it) => it.end * scale > left); spans[at]?.start * scale < right; at++) {
    const span = spans[at];
    const from = Math.max(left, span.start * scale), to = Math.max(from + 1, Math.min(right, span.end * scale));
    // Of the spans that share a pixel, one is drawn, and one gap.
    if (Math.floor(to) <= (isLost(span) ? lostTo : drawnTo) && span !== here) continue;
    drawnTo = Math.floor(to);
    if (isLost(span)) lostTo = drawnTo;
    const element = Object.assign(placed(badge(span), from, to - from), { span });
    if (to - from < NARROWEST_LABEL) element.replaceChildren();
    else if (to - from < 4 * NARROWEST_LABEL && !span.location) element.replaceChildren(STATES[span.state].sign);
    element.classList.toggle("current", isChosen && span === here);
    track.append(element);
  }
  if (spans.length === 0) track.append(placed(make("span", "span unassigned", "no code is left of its scope "), left + 2));
  track.append(placed(make("span", "cursor"), current.at * scale));
  if (isChosen && here.cause != null) {
    track.append(placed(make("span", "culprit", "▼"), (here.cause + (here.state === "overwritten") / 2) * scale));
  }

  const origin = variable.inlined ? `in ${variable.inlined.name}` : variable.line ? `line ${variable.line}` : "";
  const name = make("span", "", make("code", "", variable.name), make("small", "", origin));
  const theirs = report.against
    ? titled(make("small", "", variable.against ? percent(variable.against) : "–"), `in ${report.against}`) : "";
  const label = make("span", "label",
    titled(name, `${variable.name}, ${declaration(variable)}`),
    titled(make("span", here.location ? "now" : "now quiet", here === OUT_OF_SCOPE ? "—" : spanLabel(here))),
    make("span", "number", percent(variable.coverage), theirs));
  return make("div", "lane", label, track);
}

function drawAxis() {
  const TICK_WIDTH = 110, { scale, left, right } = viewport(), instructions = current.function?.instructions ?? [];
  const step = Math.ceil(TICK_WIDTH / scale), ticks = [];
  for (let at = Math.floor(left / scale / step) * step; at < instructions.length && at * scale < right; at += step) {
    ticks.push(placed(make("span", "", address(instructions[at])), at * scale - left));
  }
  byId("axis").replaceChildren(...ticks);
}

const SHOWN = {
  all: () => true,
  lost: getsLost,
  here: (variable) => spanAt(variable, current.at) !== OUT_OF_SCOPE,
};

function showLanes() {
  const shown = sortedVariables(current.function.variables.filter(SHOWN[byId("shown").value]), byId("variable-order").value);
  laneList.content.style.width = `calc(var(--label) + ${zoom} * (100% - var(--label)))`;
  const { scale, left, right, width } = viewport(), x = current.at * scale;
  if (x < left || x + scale > right) laneList.view.scrollLeft = x - width / 2;
  laneList.show(shown, shown.indexOf(current.variable));
  drawAxis();
}

function zoomBy(factor) {
  zoom = clamp(zoom * factor, 1, (zoom * WIDEST_INSTRUCTION) / viewport().scale);
  showLanes();
  const { scale, width } = viewport();
  laneList.view.scrollLeft = current.at * scale - width / 2;
  laneList.draw();
  drawAxis();
}

/** Zooms in if the span at the cursor is too narrow to read. */
function zoomToSpan() {
  const width = (current.span.end - current.span.start) * viewport().scale;
  if (width < NARROWEST_LABEL) zoomBy((2 * NARROWEST_LABEL) / width);
}

function showLegend() {
  const group = (title, isGap) => [
    make("span", "quiet", title),
    ...Object.entries(STATES).filter(([, it]) => Boolean(it.sign) === isGap && (report.binary || !it.onlyInBinary))
      .map(([state, it]) => badge({ state, location: isGap ? undefined : it.name })),
  ];
  byId("legend").append(...group("Visible:", false), ...group("\u2003Not visible:", true));
}

laneList.view.addEventListener("scroll", drawAxis);
new ResizeObserver(drawAxis).observe(laneList.view);
