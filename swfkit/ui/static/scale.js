// Maps time to the chart's width. A wait that dwarfs everything else is drawn as a narrow break,
// since a run that waits days for a signal would otherwise show its activities as slivers.
const LONG_SECONDS = 60;
const DWARFS = 8;
const BREAK_SHARE = 0.07;
const ALL_BREAKS_SHARE = 0.35;
const UNITS = [
  ["d", 86400, [1, 2, 7, 14, 30, 60, 120]],
  ["h", 3600, [1, 2, 3, 6, 12]],
  ["m", 60, [1, 2, 5, 10, 15, 30]],
];
const SECONDS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30];
const STEPS = [...SECONDS, ...UNITS.toReversed().flatMap(([, size, counts]) => counts.map((n) => n * size))];

function units(seconds) {
  let rest = Math.round(seconds * 1000);
  const parts = [];
  for (const [unit, size] of UNITS) {
    if (rest >= size * 1000) parts.push(Math.floor(rest / (size * 1000)) + unit);
    rest %= size * 1000;
  }
  return rest || !parts.length ? [...parts, `${rest / 1000}s`] : parts;
}

// The stretches between one moment and the next. In an `idle` one, no bar is running.
function gaps(rows, end, bounds) {
  const moments = bounds.map((time) => [time, 0]);
  for (const { shape, begin, started, ended = end } of rows) {
    const runs = Number(shape === "ran" && started !== undefined);
    moments.push([begin, 0], [started ?? begin, runs], [ended, -runs]);
  }
  moments.sort((a, b) => a[0] - b[0]);
  let running = 0;
  return moments.slice(0, -1).map(([from, change], i) => ({ from, to: moments[i + 1][0], idle: !(running += change) }));
}

// The length from which an idle gap becomes a break.
function breakLength(all) {
  const lengths = (idle) => Float64Array.from(all.filter((gap) => gap.idle === idle), (gap) => gap.to - gap.from);
  let rest = lengths(false).reduce((sum, length) => sum + length, 0);
  for (const length of lengths(true).sort()) {
    if (rest > 0 && length >= LONG_SECONDS && length > DWARFS * rest) return length;
    rest += length;
  }
  return Infinity;
}

export class Scale {
  // Each has `from` and `to` in epoch seconds, and `left` and `width` as parts of the whole width.
  pieces = [];

  // Spans the rows and the times in `bounds`. Open rows reach to `end`.
  constructor(rows, end, bounds = []) {
    const all = gaps(rows, end, bounds);
    const limit = breakLength(all);
    this.pieces.push({ from: all[0].from, to: all[0].from });
    for (const { from, to, idle } of all) {
      if (idle && to - from >= limit) this.pieces.push({ from, to, isBreak: true }, { from: to });
      this.pieces.at(-1).to = to;
    }
    const breaks = (this.pieces.length - 1) / 2;
    const share = Math.min(BREAK_SHARE, ALL_BREAKS_SHARE / breaks);
    const drawn = this.pieces.reduce((sum, { from, to, isBreak }) => (isBreak ? sum : sum + to - from), 0);
    this.perSecond = (1 - breaks * share) / Math.max(drawn, 0.01);
    let left = 0;
    for (const each of this.pieces) {
      Object.assign(each, { left, width: each.isBreak ? share : (each.to - each.from) * this.perSecond });
      left += each.width;
    }
  }

  percent(time) {
    const { from, to, left, width } = this.pieces.findLast((piece) => piece.from <= time) ?? this.pieces[0];
    return 100 * (left + width * Math.max(0, Math.min(1, (time - from) / (to - from) || 0)));
  }

  // The breaks, and the round times since `origin` whose labels fit in `pixels`.
  *ticks(origin, pixels) {
    for (const { from, to, left, width, isBreak } of this.pieces) {
      if (isBreak) {
        yield { left, width, label: width * pixels > 24 ? units(to - from)[0] : "" };
        continue;
      }
      const room = 50 + 26 * units(to - origin).length;
      const step = STEPS.find((size) => size * this.perSecond * pixels >= room) ?? STEPS.at(-1);
      for (let offset = Math.ceil((from - origin) / step) * step; offset <= to - origin; offset += step) {
        const at = left + (origin + offset - from) * this.perSecond;
        const label = units(offset).join(" ");
        const fits = to === this.pieces.at(-1).to || (left + width - at) * pixels > 7 * label.length;
        if (fits) yield { left: at, label };
      }
    }
  }
}
