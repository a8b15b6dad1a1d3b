// The rhythm over a period, with a row for each, so that none is told by its colour alone.

import { LETHAL, shortName } from "./current.js";
import { h, show } from "../dom.js";
import { DAY, HOUR, MINUTE, date, moment, time } from "../words.js";

const ROWS = [...LETHAL, "af", "other", "sinus", "unreadable"];
const WIDTH = 1000;
const NEAR = 12; // In pixels.
const TICKS = [15 * MINUTE, HOUR, 6 * HOUR, 2 * DAY];
const MOST_TICKS = 5;

/** `choose` is given a time. */
export function rhythmTimeline(choose) {
  let shown = null;

  const [names, rows, axis] = [h("ul"), h("div.rows", { role: "slider", tabindex: 0, "aria-label": "Time of the ECG", onclick }), h("div.axis")];
  const element = h("div.rhythm-timeline", names, rows, axis);

  /** Seconds of VT are far narrower than a finger, so a click near the start of an episode in its row means that start. */
  function onclick({ clientX, clientY }) {
    const [{ from, to, episodes, rhythms }, box] = [shown, rows.getBoundingClientRect()];
    const perPixel = (to - from) / box.width;
    const [ts, rhythm] = [from + (clientX - box.left) * perPixel, rhythms[Math.floor(((clientY - box.top) / box.height) * rhythms.length)]];
    const starts = episodes.filter((episode) => episode.rhythm === rhythm).map((episode) => episode.from);
    const [nearest] = starts.sort((one, other) => Math.abs(one - ts) - Math.abs(other - ts));
    choose(Math.abs(nearest - ts) < NEAR * perPixel ? nearest : ts);
  }

  rows.addEventListener("keydown", (event) => {
    const { from, to, episodes } = shown;
    const [at, step, starts] = [shown.at ?? to, (to - from) / 120, episodes.map((episode) => episode.from)];
    const ts = {
      ArrowLeft: at - step, ArrowRight: at + step, Home: from, End: to,
      PageUp: starts.findLast((start) => start < at) ?? at, PageDown: starts.find((start) => start > at) ?? at,
    }[event.key];
    if (ts === undefined) return;
    event.preventDefault();
    choose(Math.max(from, Math.min(to, ts)));
  });

  function draw({ from, to, episodes, at }) {
    const rhythms = ROWS.filter((rhythm) => rhythm === "af" || rhythm === "sinus" || episodes.some((episode) => episode.rhythm === rhythm));
    shown = { from, to, episodes, at, rhythms };
    const x = (ts) => (((ts - from) / (to - from)) * WIDTH).toFixed(2);
    const blocks = (rhythm, row) => episodes.filter((episode) => episode.rhythm === rhythm)
      .map((episode) => `M${x(episode.from)} ${row + 0.2}H${x(episode.to)}v0.6H${x(episode.from)}z`).join("");
    const ticks = ticksOf(from, to);
    show(names, rhythms.map((rhythm) => h("li", shortName(rhythm))));
    show(rows, h("svg", { viewBox: `0 0 ${WIDTH} ${rhythms.length}`, preserveAspectRatio: "none", "aria-hidden": true },
      h("path.ticks", { d: ticks.map((ts) => `M${x(ts)} 0V${rhythms.length}`).join("") }),
      rhythms.map((rhythm, row) => h("path", { class: LETHAL.includes(rhythm) ? "lethal" : rhythm, d: blocks(rhythm, row) })),
      at && h("path.chosen", { d: `M${x(at)} 0V${rhythms.length}` })));
    show(axis, h("svg", { "aria-hidden": true }, ticks.map((ts) => h("text", { x: `${x(ts) / 10}%`, y: 12 }, time(ts) === "00:00" ? date(ts) : time(ts)))));
    Object.assign(rows, { ariaValueMin: from, ariaValueMax: to, ariaValueNow: at ?? to, ariaValueText: at ? moment(at, true) : "Newest" });
  }

  return { element, draw };
}

/** Round times by the local clock. Each has its own offset, since summer time may begin within the period. */
function ticksOf(from, to) {
  const step = TICKS.find((each) => (to - from) / each <= MOST_TICKS);
  const offset = (ts) => new Date(ts).getTimezoneOffset() * MINUTE;
  const first = Math.ceil((from - offset(from)) / step) * step;
  const local = Array.from({ length: MOST_TICKS + 1 }, (_, index) => first + index * step);
  return local.map((ts) => ts + offset(ts + offset(ts))).filter((ts) => ts < to);
}
