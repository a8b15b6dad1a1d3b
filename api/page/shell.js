// The bar, the status strip and the problems around every view. The strip keeps its height, so nothing moves under a click.

import { bar, drawBar } from "./bar.js";
import { h, show } from "./dom.js";
import { lastHeard, live } from "./live.js";
import { explained } from "./meanings.js";
import { badge, quietTags } from "./parts.js";
import { allowSound, play } from "./sound.js";
import { ago, bedName, capital, listed, moment, named, whose } from "./words.js";

const status = h("div");
document.getElementById("top").append(bar, status);
let section = "ward";
let warned = null;

export function drawShell(current = section) {
  section = current;
  const trouble = live.lost ? "Connection lost" : live.interrupted ? "Monitoring interrupted" : null;
  if (trouble && trouble !== warned) {
    announce(trouble);
    play("lost");
  }
  warned = trouble;
  const waiting = live.ward?.unacknowledged;
  document.body.classList.toggle("stale", Boolean(trouble));
  document.title = listed(trouble ?? (waiting && `(${waiting}) unacknowledged`), "Pulseward");
  drawBar({ section, trouble, waiting });
  show(status, trouble ? warning(trouble) : strip(waiting));
  show(document.getElementById("problems"), problems());
}

/** For screen readers. */
export function announce(text) {
  document.getElementById("spoken").textContent = text;
}

/** Any touch of the page lets the browser play sound again. */
export function watchSound() {
  const allow = (event) => event?.target.closest?.("#sound") || allowSound().then(() => drawShell());
  for (const name of ["click", "keydown"]) addEventListener(name, allow);
  allow();
}

function warning(trouble) {
  const detail = live.lost
    ? `Nothing here is live. Last update ${moment(lastHeard(), true)}, ${ago(lastHeard())}.`
    : "No readings are coming in, so patients raise no alerts. Check them by other means.";
  return h("div.strip.warning", h("strong", trouble), h("span.said", detail));
}

/** They stand at the foot of the window, where they can take the room that they need and push nothing about. */
function problems() {
  const said = live.lost
    ? [live.fault?.status > 0 && live.fault.message]
    : [explained(...live.problems), live.streamBroken && "Alert sounds are delayed"];
  return said.filter(Boolean).map((text) => `${text}.`).join(" ");
}

function strip(waiting) {
  const alerts = live.gravest;
  const beyond = (total, is, text) => total > alerts.filter(is).length && h("span", `+${total - alerts.filter(is).length} ${text}`);
  const others = [
    beyond(waiting, (alert) => !alert.acknowledged, "unacknowledged"),
    beyond(live.ward?.high, (alert) => alert.active && alert.priority === "high", "active high"),
  ];
  return h("div.strip", { class: alerts[0]?.priority },
    alerts.length ? h("div.shown", alerts.map(gravest)) : h("span.said.quiet", waiting === 0 && "No unacknowledged alerts"),
    others.some(Boolean) && h("a.others", { href: "#/alerts" }, others));
}

function gravest(alert) {
  const state = !alert.active ? "Cleared, not acknowledged: " : alert.acknowledged && "Acknowledged, still active: ";
  return h("a.gravest", { key: alert.id, href: `#/alerts/${alert.id}` },
    badge(alert.priority, named(alert.kind), alert),
    h("strong", listed(whose(alert), bedName(alert.bed))),
    h("span.rest", quietTags(alert), h("span.said", state, capital(alert.reason))));
}
