// The admin's screens, each under its own address.

import { auditView } from "./audit.js";
import { devicesView } from "./devices.js";
import { h, show } from "../dom.js";
import { guideView } from "./guide.js";
import { pagersView } from "./pagers.js";
import { refusalsView } from "./refusals.js";
import { isAdmin } from "../session.js";
import { siteView } from "./site.js";
import { teamsView } from "./teams.js";
import { usersView } from "./users.js";

const SCREENS = new Map([
  ["start", ["Getting started", guideView]],
  ["site", ["Site and limits", siteView]],
  ["users", ["Users", usersView]],
  ["teams", ["Teams and rotas", teamsView]],
  ["pagers", ["Pagers", pagersView]],
  ["devices", ["Devices", devicesView]],
  ["refusals", ["Refused messages", refusalsView]],
  ["audit", ["Audit trail", auditView]],
]);

export function adminView(asked) {
  if (!isAdmin()) return { element: h("div.card.empty", h("h1", "Admin"), h("p", "These screens are for admins.")), load() {}, draw() {} };
  const name = SCREENS.has(asked) ? asked : "start";
  const [screen, links] = [SCREENS.get(name)[1](), h("nav.screens", { "aria-label": "Admin screens" })];
  show(links, [...SCREENS].map(([each, [title]]) => h("a", { href: `#/admin/${each}`, "aria-current": each === name ? "page" : null }, title)));
  return { ...screen, turnTo: null, element: h("div.admin", h("div.heading", h("h1", "Admin"), links), screen.element) };
}
