// The bar and the status strip above every view. The strip never changes its height, so nothing moves under a click.

import { h, show } from "./dom.js";
import { lastHeard, live } from "./live.js";
import { badge, quietTags } from "./parts.js";
import { session, signOut } from "./session.js";
import { allowSound, play, soundBlocked, soundWanted, toggleSound } from "./sound.js";
import { ago, bedName, capital, listed, moment, named, whose } from "./words.js";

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
  show(document.getElementById("top"), bar(trouble, waiting), trouble ? warning(trouble) : strip(waiting));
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

function bar(trouble, waiting) {
  const link = (name, href, ...more) => h("a", { href, "aria-current": name === section ? "page" : null }, named(name), more);
  const sound = soundBlocked() ? "Sound blocked" : soundWanted() ? "Sound on" : "Sound off";
  return h("div.bar",
    h("span.brand", h("img", { src: "page/logo.svg", alt: "" }), h("span", "Pulseward")),
    h("nav", { "aria-label": "Views" },
      link("ward", "#/"),
      link("alerts", "#/alerts", waiting > 0 && h("span.counter", waiting, h("span.unseen", " unacknowledged"))),
      link("models", "#/models")),
    h("span.link", { class: !trouble && live.ward && "up" }, trouble ? "Not live" : live.ward ? "Live" : "Connecting"),
    h("button", { id: "sound", class: soundBlocked() && "blocked", onclick: () => toggleSound().then(() => drawShell()) }, sound),
    h("span.user", session.user.name, h("small", session.user.role)),
    h("button", { onclick: signOut }, "Sign out"));
}

function warning(trouble) {
  const detail = live.lost
    ? [`Nothing here is live. Last update ${moment(lastHeard(), true)}, ${ago(lastHeard())}.`, live.fault?.status > 0 && ` ${live.fault.message}.`]
    : `No readings are coming in, so patients raise no alerts: ${live.problems.join("; ")}.`;
  return h("div.strip.warning", h("strong", trouble), h("span.said", detail));
}

function strip(waiting) {
  const alerts = live.gravest;
  const problems = capital([...live.problems, ...(live.streamBroken ? ["alert sounds are delayed"] : [])].join("; "));
  const beyond = (total, is, text) => total > alerts.filter(is).length && h("span", `+${total - alerts.filter(is).length} ${text}`);
  const others = [
    beyond(waiting, (alert) => !alert.acknowledged, "unacknowledged"),
    beyond(live.ward?.high, (alert) => alert.active && alert.priority === "high", "active high"),
  ];
  return h("div.strip", { class: alerts[0]?.priority },
    alerts.length ? h("div.shown", alerts.map(gravest)) : h("span.said.quiet", waiting === 0 && "No unacknowledged alerts"),
    others.some(Boolean) && h("a.others", { href: "#/alerts" }, others),
    problems && h("span.tag.warn.problems", { title: problems }, problems));
}

function gravest(alert) {
  const state = !alert.active ? "Cleared, not acknowledged: " : alert.acknowledged && "Acknowledged, still active: ";
  return h("a.gravest", { key: alert.id, href: `#/alerts/${alert.id}` },
    badge(alert.priority, named(alert.kind), alert),
    h("strong", listed(whose(alert), bedName(alert.bed))),
    h("span.rest", quietTags(alert), h("span.said", state, capital(alert.reason))));
}
