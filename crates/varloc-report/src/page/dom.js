// Makes elements, and lists that hold only the rows in view. Data enters the page as text nodes alone.
"use strict";

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** The text may be cut short, so it is the tooltip too. */
const titled = (element, title = element.textContent) => Object.assign(element, { title });
const badge = (span) => titled(make("span", `span ${span.state}`, spanLabel(span)));

class VirtualList {
  items = [];
  selected = -1;

  /** `row` makes an item's element. `choose` is given the item that is clicked or reached by key. */
  constructor(id, { rowHeight, row, choose, empty = "", canChoose = () => true }) {
    Object.assign(this, { view: byId(id), content: make("div"), rowHeight, row, choose, empty, canChoose });
    this.view.append(this.content);
    this.view.addEventListener("scroll", () => this.draw());
    this.view.addEventListener("keydown", (event) => this.onKey(event));
    new ResizeObserver(() => this.draw()).observe(this.view);
  }

  show(items, selected) {
    Object.assign(this, { items, selected });
    this.content.style.height = `${Math.max(1, items.length) * this.rowHeight}px`;
    const top = selected * this.rowHeight, { scrollTop, clientHeight } = this.view;
    if (top < scrollTop || top + this.rowHeight > scrollTop + clientHeight) {
      const rowsAbove = Math.floor(clientHeight / this.rowHeight / 2);
      this.view.scrollTop = top - rowsAbove * this.rowHeight;
    }
    this.draw();
  }

  draw() {
    const MARGIN = 3, { scrollTop, clientHeight } = this.view;
    const first = Math.max(0, Math.floor(scrollTop / this.rowHeight) - MARGIN);
    const end = Math.ceil((scrollTop + clientHeight) / this.rowHeight) + MARGIN;
    const rows = this.items.slice(first, end).map((item, offset) => {
      const index = first + offset, row = this.row(item, index);
      Object.assign(row, {
        id: `${this.view.id}-${index}`, role: "option", ariaSelected: index === this.selected,
        ariaPosInSet: index + 1, ariaSetSize: this.items.length,
        onclick: (event) => this.canChoose(item) && this.choose(item, index, event),
      });
      Object.assign(row.style, { top: `${index * this.rowHeight}px`, height: `${this.rowHeight}px` });
      return row;
    });
    this.content.replaceChildren(...(rows.length ? rows : [make("p", "empty", this.empty)]));
    this.view.setAttribute("aria-activedescendant", `${this.view.id}-${this.selected}`);
  }

  onKey(event) {
    const page = Math.floor(this.view.clientHeight / this.rowHeight), all = this.items.length;
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -all, End: all }[event.key];
    if (!step || !all) return;
    event.preventDefault();
    const target = clamp(this.selected + step, 0, all - 1);
    const onward = step > 0 ? this.items.slice(target) : this.items.slice(0, target + 1).reverse();
    const back = step > 0 ? this.items.findLast(this.canChoose) : this.items.find(this.canChoose);
    const item = onward.find(this.canChoose) ?? back;
    if (item) this.choose(item, this.items.indexOf(item));
  }
}
