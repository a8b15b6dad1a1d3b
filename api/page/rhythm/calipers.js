// Two legs on ECG paper, and the time between them.

import { h, show } from "../dom.js";
import { MINUTE, SECOND, time } from "../words.js";

const [FINE_STEP, SMALL_SQUARE] = [4, 40];
const DIRECTIONS = { ArrowLeft: -1, ArrowRight: 1 };
const SHORTEST_CYCLE = 100; // Less is the width of a wave, and has no rate.

export class Calipers {
  element = h("div.actions");
  #times = [];
  #paper = { usable: false };
  #ruler;
  #legs = ["First", "Second"].map((name) => h("div.leg", { role: "slider", tabindex: 0, "aria-label": `${name} leg of the calipers`, hidden: true }));
  #bar = h("div.span", { hidden: true });

  /** `ruler` has `timeAt` a pointer's x, the `placeOf` a time in millimetres, and the time in the `middle` of the view. */
  constructor(sheet, ruler) {
    this.#ruler = ruler;
    sheet.append(this.#bar, ...this.#legs);
    this.#legs.forEach((leg, index) => leg.addEventListener("keydown", (event) => this.#nudge(index, event)));
    let drag = null;
    sheet.addEventListener("pointerdown", (event) => {
      if (!this.#paper.usable || event.button) return;
      const [leg, ts] = [this.#legs.indexOf(event.target), ruler.timeAt(event.clientX)];
      drag = { leg, ts, offset: leg < 0 ? 0 : this.#times[leg] - ts };
      sheet.setPointerCapture(event.pointerId);
    });
    sheet.addEventListener("pointermove", (event) => {
      if (!drag) return;
      const ts = ruler.timeAt(event.clientX);
      // A finger that moves over bare paper scrolls it.
      if (drag.leg < 0 && event.pointerType === "mouse" && Math.abs(ts - drag.ts) > SMALL_SQUARE) [this.#times, drag.leg] = [[drag.ts], 1];
      if (drag.leg >= 0) this.#set(this.#moved(drag.leg, ts + drag.offset));
    });
    sheet.addEventListener("pointerup", () => {
      if (drag?.leg < 0) this.#set(this.#times.length === 1 ? [...this.#times, drag.ts] : [drag.ts]);
      drag = null;
    });
    sheet.addEventListener("pointercancel", () => (drag = null));
  }

  update(paper) {
    this.#paper = paper;
    this.#set(this.#times);
  }

  remove() {
    this.#times = [];
  }

  #moved(leg, ts) {
    return Object.assign([...this.#times], { [leg]: ts });
  }

  #nudge(leg, event) {
    if (!DIRECTIONS[event.key]) return;
    event.preventDefault();
    this.#set(this.#moved(leg, this.#times[leg] + DIRECTIONS[event.key] * (event.shiftKey ? SMALL_SQUARE : FINE_STEP)));
    this.#legs[leg].scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** On the beats to either side of the middle of the view, if they are near it. */
  #open() {
    const [middle, beats] = [this.#ruler.middle(), this.#paper.beats.map((beat) => beat.ts)];
    const centre = Math.min(middle, this.#paper.to - SECOND / 2);
    const pair = [beats.findLast((ts) => ts <= centre), beats.find((ts) => ts > centre)];
    this.#set(pair.every((ts) => Math.abs(ts - centre) < 1.5 * SECOND) ? pair : [centre - SECOND / 2, centre + SECOND / 2]);
    this.#legs[0].focus({ preventScroll: true });
  }

  #set(times) {
    const { from, to, usable } = this.#paper;
    this.#times = times.map((ts) => Math.round(Math.max(from, Math.min(to, ts))));
    const [first, last] = [Math.min(...this.#times), Math.max(...this.#times)];
    const said = times.length === 2 ? interval(last - first) : times.length ? "Now choose the other end" : "";
    this.#legs.forEach((leg, index) => {
      const ts = this.#times[index];
      leg.hidden = ts === undefined;
      if (leg.hidden) return;
      leg.style.left = `${this.#ruler.placeOf(ts)}mm`;
      leg.classList.toggle("later", ts > first);
      Object.assign(leg, { ariaValueMin: 0, ariaValueMax: to - from, ariaValueNow: ts - from, ariaValueText: `${time(ts, true)}, ${said}` });
    });
    this.#bar.hidden = times.length < 2;
    const [left, right] = [first, last].map(this.#ruler.placeOf);
    if (times.length) Object.assign(this.#bar.style, { left: `${left}mm`, width: `${right - left}mm` });
    const onclick = () => (this.#times.length ? this.#set([]) : this.#open());
    show(this.element, usable && [h("button", { "aria-pressed": times.length > 0, onclick }, "Calipers"), h("output", said)]);
  }
}

const interval = (length) => (length < SHORTEST_CYCLE ? `${length} ms` : `${length} ms · ${Math.round(MINUTE / length)}/min`);
