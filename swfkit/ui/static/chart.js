// Draws a run's rows. Only those in view exist in the document, so their number does not matter.
import { Scale } from "./scale.js";

const ROW = 30; // As in run.css.
const SPARE = 8;
const MANY = 200;
const SHOW = {
  all: () => true,
  open: (row) => row.ended === undefined,
  problems: (row) => row.tone === "bad" || row.tone === "warn",
  messages: (row) => row.tone === "message",
};

const byId = (id) => document.getElementById(id);
const element = (tag, className, textContent = "") =>
  Object.assign(document.createElement(tag), { className, textContent });

export class Chart {
  #rows = new Map();
  #shown = [];
  #box = byId("rows");
  #whole = new Scale([], 0, [0, 0]);
  #start = 0;
  #end = 0;
  #onSelect;
  selected = null;

  constructor(onSelect) {
    this.#onSelect = onSelect;
    this.#box.addEventListener("scroll", () => this.#draw());
    new ResizeObserver(() => this.#draw()).observe(this.#box);
    byId("scale").addEventListener("change", () => this.#draw());
    for (const id of ["search", "show"]) byId(id).addEventListener("input", () => this.#filter());
    // Not "click": a live update may replace the row between press and release.
    this.#box.addEventListener("pointerdown", (event) => {
      const row = event.target.closest(".row");
      if (row) this.select(row.id);
    });
    addEventListener("keydown", (event) => this.#key(event));
  }

  update(rows, start, end) {
    const first = !this.#rows.size;
    const box = this.#box;
    const atEnd = box.scrollTop > 0 && box.scrollTop + box.clientHeight >= box.scrollHeight - 2;
    for (const row of rows) this.#rows.set(row.key, row);
    [this.#start, this.#end] = [start, end];
    this.#whole = new Scale(this.#rows.values(), end, [start, end]);
    if (first && this.#rows.size > MANY) byId("scale").value = "view";
    this.#filter();
    if (atEnd) box.scrollTop = box.scrollHeight;
  }

  select(key) {
    if (!this.#rows.has(key)) return;
    this.selected = key;
    const top = this.#shown.findIndex((row) => row.key === key) * ROW;
    const box = this.#box;
    box.scrollTop = Math.min(top, Math.max(box.scrollTop, top + ROW - box.clientHeight));
    this.#draw();
    this.#onSelect(key);
  }

  #key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select, dialog")) return;
    const page = Math.floor(this.#box.clientHeight / ROW);
    const inside = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity };
    const step = { j: 1, k: -1, ...(event.target === this.#box ? inside : {}) }[event.key];
    if (event.key === "/") byId("search").focus();
    else if (step && this.#shown.length) {
      const index = this.#shown.findIndex((row) => row.key === this.selected) + step;
      this.#box.focus();
      this.select(this.#shown[Math.max(0, Math.min(this.#shown.length - 1, index))].key);
    } else return;
    event.preventDefault();
  }

  #filter() {
    const words = byId("search").value.trim().toLowerCase();
    const matches = (row) => !words || `${row.name} ${row.note} ${row.status}`.toLowerCase().includes(words);
    const all = [...this.#rows.values()];
    this.#shown = all.filter(SHOW[byId("show").value]).filter(matches).sort((a, b) => a.event - b.event);
    const [some, total] = [this.#shown.length, all.length].map((count) => count.toLocaleString("en"));
    byId("count").textContent = some === total ? total : `${some} of ${total}`;
    byId("nothing").textContent = all.length ? "No row matches." : "No activity, timer, child or signal so far.";
    byId("nothing").hidden = this.#shown.length > 0;
    this.#box.hidden = byId("axis").hidden = !this.#shown.length;
    byId("canvas").style.height = `${this.#shown.length * ROW}px`;
    this.#draw();
  }

  #draw() {
    const box = this.#box;
    const top = Math.floor(box.scrollTop / ROW);
    const bottom = Math.ceil((box.scrollTop + box.clientHeight) / ROW);
    const inView = this.#shown.slice(top, bottom);
    const fit = byId("scale").value === "view" && inView.length;
    const scale = fit ? new Scale(inView, this.#end) : this.#whole;
    this.#drawAxis(scale);
    const percent = (time) => scale.percent(time);
    const first = Math.max(0, top - SPARE);
    const nodes = this.#shown.slice(first, bottom + SPARE).map((row, i) => this.#node(row, first + i, percent));
    byId("canvas").replaceChildren(byId("grid"), ...nodes);
    if (byId(this.selected)) box.setAttribute("aria-activedescendant", this.selected);
    else box.removeAttribute("aria-activedescendant");
  }

  #drawAxis(scale) {
    const ticks = [...scale.ticks(this.#start, byId("ticks").clientWidth)];
    for (const id of ["ticks", "grid"]) {
      const nodes = ticks.map(({ left, width, label }) => {
        const node = element("span", width ? "break" : "", id === "ticks" ? label : "");
        node.style.left = `${100 * left}%`;
        if (width) node.style.width = `${100 * width}%`;
        return node;
      });
      byId(id).replaceChildren(...nodes);
    }
  }

  #node(row, index, percent) {
    const track = element("div", "track");
    const bar = (className, from, to) => {
      const { style } = track.appendChild(element("i", className));
      style.left = `${percent(from)}%`;
      if (to !== undefined) style.width = `${percent(to) - percent(from)}%`;
    };
    const end = row.ended ?? this.#end;
    if (row.shape === "moment") bar("moment", row.begin);
    else {
      if (row.started !== row.begin) bar("queued", row.begin, row.started ?? end);
      if (row.started !== undefined) bar(row.ended === undefined ? `${row.shape} open` : row.shape, row.started, end);
      if (row.asked !== undefined) bar("asked", row.asked);
    }
    const label = element("div", "label");
    label.append(element("span", "clip", row.name), element("small", "clip", row.note));
    const node = Object.assign(element("div", "row"), {
      id: row.key,
      role: "option",
      title: `${row.name} ${row.note}`.trim(),
      ariaLabel: [...new Set([row.name, row.note, row.status, row.length])].filter(Boolean).join(", "),
      ariaSelected: String(row.key === this.selected),
      ariaPosInSet: index + 1,
      ariaSetSize: this.#shown.length,
    });
    node.dataset.tone = row.tone;
    node.style.top = `${index * ROW}px`;
    node.append(label, track, element("div", "length", row.length));
    return node;
  }
}
