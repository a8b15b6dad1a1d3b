// Acknowledging, judging and muting. Each covers an alert only as the person saw it.

import { send } from "../api.js";
import { h } from "../dom.js";
import { News, act } from "../forms.js";
import { mayAct } from "../session.js";
import { count, named, whose } from "../words.js";

const TIME_TO_READ = 1000;

/** Gives a function that adds `shownAt` to the alerts about to be drawn: when each appeared, came back or last had news. */
export function stamper() {
  let before = null;
  return (alerts) => {
    // The first ones come together with their buttons, so no click can be on its way yet.
    const at = before ? performance.now() : -Infinity;
    const same = (alert, old) => old?.revision === alert.revision && (old.active || !alert.active);
    const stamp = (alert, old) => ({ ...alert, shownAt: same(alert, old) ? old.shownAt : at });
    before = new Map(alerts.map((alert) => [alert.id, stamp(alert, before?.get(alert.id))]));
    return [...before.values()];
  };
}

const news = (alert) => new News(`There is news on this alert (${named(alert.kind)}, ${whose(alert)}). Look at it again before you answer.`);

export function checkSeen(alert) {
  if (performance.now() - alert.shownAt < TIME_TO_READ) throw news(alert);
}

export async function answer(alert, action, body) {
  checkSeen(alert);
  try {
    await send("POST", `alerts/${alert.id}/${action}`, body, { revision: alert.revision });
  } catch (error) {
    throw error.status === 409 ? news(alert) : error;
  }
}

/** It stays in place once used, and so keeps the keyboard's focus. */
export function acknowledgeButton(alert) {
  const onclick = () => alert.acknowledged || act(() => answer(alert, "ack"), `Acknowledged: ${named(alert.kind)}, ${whose(alert)}`);
  return mayAct() && h("button.acknowledge",
    { key: alert.id, class: !alert.acknowledged && "primary", "aria-disabled": alert.acknowledged, onclick },
    alert.acknowledged ? "Acknowledged" : "Acknowledge");
}

/** For those of `alerts` whose reason can be read, at the click, in the button's own section. */
export function acknowledgeAllButton(alerts) {
  const waiting = alerts.filter((alert) => !alert.acknowledged && !alert.gone);

  async function all(section) {
    const shown = waiting.filter((alert) => onScreen(section.querySelector(`[data-reason="${CSS.escape(alert.id)}"]`)));
    const results = await Promise.allSettled(shown.map((alert) => answer(alert, "ack")));
    const refused = shown.filter((_, place) => results[place].reason);
    const fault = results.find(({ reason }) => reason && !(reason instanceof News));
    if (fault) throw fault.reason;
    const left = [
      refused.length > 0 && `There is news on ${refused.map((alert) => named(alert.kind)).join(", ")}: look again.`,
      shown.length < waiting.length && `Not on the screen: ${count(waiting.length - shown.length, "alert")}.`,
    ].filter(Boolean);
    if (left.length) throw new News(`Acknowledged ${shown.length - refused.length} of ${waiting.length}. ${left.join(" ")}`);
  }

  const onclick = ({ target }) => waiting.length && act(() => all(target.closest("section")), `Acknowledged ${waiting.length} for ${whose(waiting[0])}`);
  return mayAct() && h("button",
    { key: "all", title: "This patient's alerts that are on the screen", "aria-disabled": !waiting.length, onclick },
    "Acknowledge all");
}

/** Neither scrolled away nor under the bar. */
function onScreen(element) {
  if (!element) return false;
  const { left, top, bottom } = element.getBoundingClientRect();
  return [top + 4, bottom - 4].every((y) => element.contains(document.elementFromPoint(left + 8, y)));
}
