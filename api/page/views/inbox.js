// The alert inbox: a list, and beside it the alert that the address names.

import { alertDetail } from "./alert-detail.js";
import { alertRow, urgentAlerts } from "./alert-list.js";
import { stamper } from "./answers.js";
import { list } from "../api.js";
import { h, show } from "../dom.js";
import { refresh } from "../live.js";
import { choices, empty, heldNote } from "../parts.js";
import { SteadyList } from "../steady.js";
import { PRIORITIES, capital } from "../words.js";

const STEP = 50;
const SCOPES = { open: { open: true }, unacknowledged: { acknowledged: false }, active: { active: true }, all: {} };

export function inboxView(id) {
  let query = { scope: "open", priority: null, most: STEP };
  let found = null;
  let detail = null;

  const [tools, note, rows, foot, side] = [h("div.tools"), h("span.note"), h("ul.alerts"), h("div"), h("div.detail")];
  const steady = new SteadyList(rows);
  const stamp = stamper();
  const element = h("div.inbox",
    h("div.heading", h("h1", "Alerts"), note),
    h("section.card.flush.listing", { "aria-label": "Alerts" }, tools, rows, foot),
    side);

  function turnTo(next) {
    id = next;
    detail = id ? alertDetail(id) : null;
    element.classList.toggle("reading-one", Boolean(id));
    side.replaceChildren(detail?.element ?? h("div.card", empty("Choose an alert to see its timeline and deliveries.")));
    draw();
    queueMicrotask(() => detail?.element.focus());
  }

  function change(changes) {
    query = { ...query, most: STEP, ...changes };
    draw();
    refresh();
  }

  async function loadList() {
    const asked = query;
    const { scope, priority, most } = asked;
    const alerts = scope === "all" ? list("alerts", { priority }, most) : urgentAlerts(SCOPES[scope], most, priority ? [priority] : PRIORITIES);
    const answer = await alerts;
    if (asked !== found?.asked) steady.release();
    found = { ...answer, asked };
  }

  function draw() {
    const options = (names) => names.map((name) => [name, capital(name)]);
    show(tools,
      choices("State", options(Object.keys(SCOPES)), query.scope, (scope) => change({ scope })),
      choices("Priority", [[null, "Any priority"], ...options(PRIORITIES)], query.priority, (priority) => change({ priority })));
    detail?.draw();
    if (!found) return show(foot, empty("Loading…"));
    const alerts = stamp(steady.arrange(found.items));
    show(rows, alerts.map((alert) => alertRow(alert, { chosen: alert.id === id })));
    show(note, heldNote(steady));
    show(foot,
      !alerts.length && empty("No alerts here."),
      found.more && h("div.pager", h("button", { onclick: () => change({ most: query.most + STEP }) }, "Show older")));
  }

  turnTo(id);
  return { element, turnTo, draw, load: () => Promise.all([loadList(), detail?.load()]) };
}
