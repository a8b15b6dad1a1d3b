// A small chart with a mark for each day. It is plain SVG, so that it prints sharply.

import { h } from "../dom.js";
import { midnight } from "./period-view.js";
import { date } from "../words.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [360, 112, 32, 356, 8, 92];

/** Each of `lines` has a {mean, min, max} or nothing for each date. `reference` is a value to draw across. */
export function dayChart({ label, dates, lines, leastSpan, highest = Infinity, reference }) {
  const values = [...lines.flat().filter(Boolean).flatMap(({ min, max }) => [min, max]), ...(reference ? [reference] : [])];
  const ticks = scale(Math.min(...values), Math.max(...values), leastSpan, highest);
  const step = (RIGHT - LEFT) / dates.length;
  const x = (place) => +(LEFT + (place + 0.5) * step).toFixed(1);
  const y = (value) => +(BOTTOM - ((value - ticks[0]) / (ticks.at(-1) - ticks[0])) * (BOTTOM - TOP)).toFixed(1);
  const across = (value) => ({ x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value) });
  const path = (days, part) => ({ d: days.map((day, place) => (day ? part(day, place) : "")).join("") });
  const line = (days) => [
    h("path.range", { ...path(days, (day, place) => `M${x(place)} ${y(day.min)}V${y(day.max)}`), "stroke-width": Math.min(step * 0.7, 5) }),
    // A day without a reading stays a gap.
    h("path.course", path(days, (day, place) => `${days[place - 1] ? "L" : "M"}${x(place)} ${y(day.mean)}`)),
    h("path.dots", { ...path(days, (day, place) => `M${x(place)} ${y(day.mean)}h0`), "stroke-width": step > 6 ? 4 : 2 }),
  ];
  const named = [[0, LEFT, "start"], dates.length > 2 && [dates.length >> 1, x(dates.length >> 1), "middle"], dates.length > 1 && [dates.length - 1, RIGHT, "end"]];
  return h("svg.day-chart", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label },
    ticks.map((tick) => [h("line.grid", across(tick)), h("text", { x: LEFT - 5, y: y(tick) + 3.5, "text-anchor": "end" }, tick)]),
    named.filter(Boolean).map(([place, at, anchor]) => h("text", { x: at, y: HEIGHT - 5, "text-anchor": anchor }, date(midnight(dates[place])))),
    lines.map(line),
    reference && h("line.reference", across(reference)));
}

/** Round values that take in the range. The span has a floor, so that a calm patient's line looks calm. */
function scale(low, high, leastSpan, highest) {
  const span = Math.max(high - low, leastSpan);
  const step = [0.5, 1, 2, 5, 10, 20, 25, 50, 100].find((each) => span / each <= 4) ?? 200;
  const from = Math.max(0, Math.min((low + high + span) / 2, highest) - span);
  const [first, last] = [Math.floor(from / step), Math.ceil((from + span) / step)];
  return Array.from({ length: last - first + 1 }, (_, place) => (first + place) * step);
}
