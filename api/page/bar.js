// The top bar. Someone on call needs the ward and the alerts, so every other view waits under More.

import { h, show } from "./dom.js";
import { live } from "./live.js";
import { isAdmin, session, signOutOfDevice } from "./session.js";
import { soundBlocked, soundWanted, toggleSound } from "./sound.js";
import { named } from "./words.js";

const MORE = ["worklist", "handover", "reports", "models"];

export const bar = h("div.bar");
let shown = null;
let isOpen = false;

/** `state` is {section, trouble, waiting}. */
export function drawBar(state = shown) {
  const { section, trouble, waiting } = (shown = state);
  const link = (name, href = `#/${name}`, ...more) => h("a", { href, "aria-current": name === section ? "page" : null }, named(name), more);
  const views = isAdmin() ? [...MORE, "admin"] : MORE;
  const isHere = views.includes(section);
  const sound = soundBlocked() ? "Sound blocked" : soundWanted() ? "Sound on" : "Sound off";
  const account = () => h("div.account", h("span.user", session.user.name, h("small", session.user.role)), h("button", { onclick: signOutOfDevice }, "Sign out"));
  show(bar,
    h("span.brand", h("img", { src: "page/logo.svg", alt: "" }), h("span", "Pulseward")),
    h("nav", { "aria-label": "Views" },
      link("ward", "#/"),
      link("alerts", "#/alerts", waiting > 0 && h("span.counter", waiting, h("span.unseen", " unacknowledged"))),
      h("div.more",
        h("button", { id: "more", class: isHere && "here", "aria-expanded": isOpen, "aria-controls": "menu", onclick: () => turn(!isOpen) }, "More"),
        h("div", { id: "menu", hidden: !isOpen }, views.map((name) => link(name)), account()))),
    h("span.link", { class: !trouble && live.ward && "up" }, trouble ? "Not live" : live.ward ? "Live" : "Connecting"),
    h("button", { id: "sound", class: soundBlocked() && "blocked", onclick: () => toggleSound().then(() => drawBar()) }, sound),
    account());
}

function turn(open) {
  isOpen = open;
  drawBar();
}

addEventListener("click", ({ target }) => isOpen && !target.closest("#more") && turn(false));
addEventListener("focusin", ({ target }) => isOpen && !target.closest(".more") && turn(false));
addEventListener("keydown", ({ key }) => {
  if (!isOpen || key !== "Escape") return;
  document.getElementById("more").focus();
  turn(false);
});
