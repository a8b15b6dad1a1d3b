// The alert inbox: a list, and beside it the alert that the address names.

import { alertDetail } from "./alert-detail.js";
import { alertFilters, filterParameters, isFiltered } from "./alert-filters.js";
import { alertRow, urgentAlerts } from "./alert-list.js";
import { stamper } from "./answers.js";
import { list } from "../api.js";
import { h, show } from "../dom.js";
import { refresh } from "../live.js";
import { choices, empty, heldNote } from "../parts.js";
import { keepPlace, place, withPlace } from "../place.js";
import { SteadyList } from "../steady.js";
import { PRIORITIES, capital } from "../words.js";

const STEP = 50;
const SCOPES = { open: { open: true }, unacknowledged: { acknowledged: false }, active: { active: true }, all: {} };

/** What the address asks for. A filter searches the whole history, unless a state is chosen too. */
function wanted() {
  const { state, priority, most } = place();
  return {
    scope: Object.hasOwn(SCOPES, state) ? state : isFiltered() ? "all" : "open",
    priority: PRIORITIES.includes(priority) ? priority : null,
    most: /^[1-9]\d{1,3}$/.test(most) ? Number(most) : STEP,
    filters: filterParameters(),
  };
}

export function inboxView(first) {
  let id;
  let listScroll = 0;
  let found = null;
  let detail = null;

  const [tools, note, rows, foot, side] = [h("div.tools"), h("span.note"), h("ul.alerts"), h("div"), h("div.detail")];
  const steady = new SteadyList(rows);
  const stamp = stamper();
  const filters = alertFilters(change);
  const listing = h("section.card.flush.listing", { "aria-label": "Alerts" }, tools, filters.element, rows, foot);
  const element = h("div.inbox", h("div.heading", h("h1", "Alerts"), note), listing, side);

  function turnTo(next) {
    // On a phone an alert takes the list's place.
    const wasHidden = listing.isConnected && !listing.offsetParent;
    if (!wasHidden) listScroll = scrollY;
    id = next;
    filters.turnTo();
    detail = id ? alertDetail(id) : null;
    element.classList.toggle("reading-one", Boolean(id));
    side.replaceChildren(detail?.element ?? h("div.card", empty("Choose an alert to see its timeline and deliveries.")));
    draw();
    if (wasHidden && !id) scrollTo(0, listScroll);
    queueMicrotask(() => detail?.element.focus());
  }

  function change(changes) {
    keepPlace({ most: null, ...changes });
    draw();
    refresh();
  }

  async function loadList() {
    const query = wanted();
    const [asked, answer] = [JSON.stringify(query), await alertsFor(query)];
    if (asked !== found?.asked) steady.release();
    found = { ...answer, asked };
  }

  function draw() {
    const query = wanted();
    const options = (names) => names.map((name) => [name, capital(name)]);
    show(tools,
      choices("State", options(Object.keys(SCOPES)), query.scope, (state) => change({ state })),
      choices("Priority", [[null, "Any priority"], ...options(PRIORITIES)], query.priority, (priority) => change({ priority })));
    filters.draw();
    detail?.draw();
    if (!found) return show(foot, empty("Loading…"));
    const alerts = stamp(steady.arrange(found.items));
    show(rows, alerts.map((alert) => alertRow(alert, { chosen: alert.id === id, href: withPlace(`#/alerts/${alert.id}`) })));
    show(note, heldNote(steady));
    show(foot,
      !query.filters && h("p.empty.fault", { role: "alert" }, "“From” is after “To”."),
      query.filters && !alerts.length && empty(isFiltered() ? "No alerts match these filters." : "No alerts here."),
      found.more && h("div.pager", h("button", { onclick: () => change({ most: query.most + STEP }) }, "Show older")));
  }

  turnTo(first);
  return { element, turnTo, draw, load: () => Promise.all([loadList(), filters.load(), detail?.load()]) };
}

function alertsFor({ scope, priority, most, filters }) {
  if (!filters) return { items: [], more: false };
  if (scope === "all") return list("alerts", { ...filters, priority }, most);
  return urgentAlerts({ ...filters, ...SCOPES[scope] }, most, priority ? [priority] : PRIORITIES);
}
