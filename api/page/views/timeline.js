// An alert's timeline: what happened, who did what, and each decision to call or not.

import { h } from "../dom.js";
import { capital, moment, named } from "../words.js";

/** After these, whether to call is decided afresh, even if the words stay the same. */
const DECIDING = ["raised", "worsened", "reminded", "escalated", "handed_over"];

export const timeline = (steps) => h("ol.timeline", steps.map((step, place) => entry(step, steps[place - 1], steps[place + 1])));

const decides = (step) => step.notify || DECIDING.includes(step.change);

function entry(step, before, after) {
  // An action that sets off a call is followed by a step for that call, which is not to read as a second one.
  const toldNext = !decides(step) && after?.ts === step.ts && decides(after) && after.paging === step.paging;
  const paging = !toldNext && (decides(step) || step.paging !== before?.paging) && step.paging;
  const [what, reworded] = [title(step, before), step.reason !== before?.reason];
  if (what === named("updated") && !step.note && !reworded && !paging) return null;
  return h("li",
    h("time", moment(step.ts, true)),
    h("div",
      h("strong", what),
      step.by && ` by ${step.by}`,
      step.priority !== before?.priority && `, ${step.priority} priority`,
      reworded && h("p.quiet", capital(step.reason)),
      step.change === "worsened" && before && lapsed(step, before),
      paging && h("p.paging", paging),
      step.note && step.note !== what.toLowerCase() && h("p.typed", step.note)));
}

function title(step, before) {
  if (!before) return step.active ? named(step.change) : `${named(step.change)}, already over`;
  if (step.active && !before.active) return step.priority === before.priority ? "Came back" : "Came back worse";
  if (!step.active && before.active && step.change !== "cleared") return `${named(step.change)}, then cleared`;
  // A step without `paging` is from an older version, which did not tell a mute from a pause or from their end.
  const isOwn = step.snoozed_until !== before.snoozed_until;
  if (step.change === "muted" && step.paging) return isOwn && step.snoozed_until ? `Muted until ${moment(step.snoozed_until)}` : "Patient paused";
  if (step.change === "unmuted" && !isOwn) return "Pause ended";
  if (step.change === "reminded" && before.paging.startsWith("Waits")) return "Wait ended";
  return named(step.change);
}

function lapsed(step, before) {
  const ended = [before.snoozed_until > step.ts && !step.snoozed_until && "mute", before.true_alarm !== null && step.true_alarm === null && "verdict"];
  return ended.some(Boolean) && h("p.quiet", `This ended the ${ended.filter(Boolean).join(" and the ")}.`);
}
