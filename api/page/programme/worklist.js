// The worklist: who needs attention today, and why.

import { get, send } from "../api.js";
import { h, show } from "../dom.js";
import { ask } from "../forms.js";
import { refresh } from "../live.js";
import { choices, empty, heldNote, tag } from "../parts.js";
import { keepPlace, place } from "../place.js";
import { mayAct } from "../session.js";
import { SteadyList } from "../steady.js";
import { NONE, SECOND, ago, figure, listed, moment } from "../words.js";

const PAGE = 50;
const RENEW_AFTER = 10 * SECOND;
const SCOPES = { due: ["To review", "due"], reviewed: ["Reviewed", "reviewed"], all: ["All", "patients"] };
/** Each with the least span of its scale, so that a calm patient's line looks calm. */
const TRENDS = [["weight", "Weight", "kg", 4], ["hr", "Resting pulse", "/min", 25], ["sbp", "Systolic", "mmHg", 50]];

export function worklistView() {
  const kept = place();
  let query = { show: Object.hasOwn(SCOPES, kept.show) ? kept.show : "due", q: (kept.q ?? "").slice(0, 100), cursor: /^\d{1,9}$/.test(kept.from) ? Number(kept.from) : 0 };
  let page = null;

  const search = h("input", {
    type: "search", placeholder: "Search name, record number or team", "aria-label": "Search patients", maxlength: 100, value: query.q,
    oninput: () => change({ q: search.value.replace(/\s+/g, " ").trim(), cursor: 0 }),
  });
  const [filter, note, rows, foot] = [h("div"), h("span.note"), h("ul.worklist", { "aria-label": "Patients in order of need" }), h("div")];
  const steady = new SteadyList(rows);
  const element = h("div",
    h("div.heading", h("h1", "Worklist"), h("span.quiet", "Patients at home, in order of need. Trends show the last 30 days.")),
    h("section.card.flush", h("div.tools", filter, search, note), rows, foot));

  function change(changes) {
    query = { ...query, ...changes };
    keepPlace({ show: query.show === "due" ? null : query.show, q: query.q, from: query.cursor || null });
    draw();
    refresh();
  }

  async function load() {
    const asked = query;
    if (asked === page?.asked && Date.now() - page.loaded < RENEW_AFTER) return;
    const found = await get("worklist", { ...asked, limit: PAGE });
    if (asked !== page?.asked) steady.release();
    page = { ...found, items: found.items.map((item) => ({ ...item, id: item.patient })), asked, loaded: Date.now() };
    // The last row of the last page has been reviewed.
    if (!found.items.length && asked.cursor && asked === query) change({ cursor: Math.max(0, asked.cursor - PAGE) });
  }

  function review(item) {
    ask({
      title: "Mark as reviewed", about: listed(item.name || item.patient, item.phone), submit: "Reviewed", done: "Marked as reviewed",
      note: [item.reasons.map(({ text }) => h("span.worklist-reason", text)), h("small", "The patient returns to the list if anything is worse or new. Alerts are answered separately.")],
      fields: [{ name: "note", label: "Note", hint: "(optional)", maxlength: 2000, placeholder: "What was done or agreed" }],
      async action({ note }) {
        await send("POST", `patients/${item.patient}/reviews`, { note, seen: item.seen });
        query = { ...query };
      },
    });
  }

  function draw() {
    const options = Object.entries(SCOPES).map(([scope, [text, counted]]) => [scope, page ? `${text} (${page[counted].toLocaleString("en")})` : text]);
    show(filter, choices("Show", options, query.show, (scope) => change({ show: scope, cursor: 0 })));
    if (!page) return show(foot, empty("Loading…"));
    const items = steady.arrange(page.items);
    show(rows, items.map((item) => row(item, review)));
    show(note, heldNote(steady));
    show(foot, !items.length && empty(nobody(page)), pager());
  }

  function pager() {
    const { cursor } = page.asked;
    if (!cursor && !page.next) return null;
    const turn = (text, to) => h("button", { "aria-disabled": to === null, onclick: () => to !== null && (change({ cursor: to }), scrollTo(0, 0)) }, text);
    return h("div.pager",
      h("span.quiet", `${cursor + 1}–${cursor + page.items.length}`),
      turn("Previous", cursor ? Math.max(0, cursor - PAGE) : null),
      turn("Next", page.next && Number(page.next)));
  }

  return { element, load, draw };
}

function nobody({ asked, patients }) {
  if (!patients) return asked.q ? "No patient matches this search." : "Nobody is monitored at home yet. Patients appear here once they are enrolled at home.";
  return asked.show === "due" ? "Nobody is waiting for a review." : "Nobody has a finding that was reviewed.";
}

function row(item, review) {
  const name = item.name || item.patient;
  const isDue = item.reasons.some((reason) => !reason.reviewed);
  return h("li", { key: item.id, "data-row": item.id, class: item.gone && "gone" },
    h("div.worklist-who",
      h("a.worklist-name", { href: `#/patients/${item.patient}` }, name),
      h("small", listed(item.record_number, item.team)),
      item.phone && h("a", { href: `tel:${item.phone.replace(/[^\d+]/g, "")}`, "aria-label": `Call ${name} on ${item.phone}` }, item.phone),
      item.away_until && tag(`Away until ${moment(item.away_until)}`)),
    h("div.worklist-why",
      item.reasons.map(({ text, reviewed }) => h("p.worklist-reason", { class: reviewed && "quiet" }, text, reviewed && h("small", " · reviewed"))),
      !item.reasons.length && h("p.quiet", "Nothing to review"),
      item.review && h("p.note", `Last reviewed ${moment(item.review.ts)} by ${item.review.by}`, item.review.note && `: ${item.review.note}`)),
    h("div.worklist-trends", TRENDS.map((each) => trend(item, ...each)), adherence(item)),
    h("div.actions",
      h("a", { href: `#/summary/${item.patient}`, "aria-label": `Summary of ${name}` }, "Summary"),
      mayAct() && isDue && h("button", { onclick: () => review(item) }, "Reviewed")));
}

function adherence({ days_with_readings: days, last_reading_ts: last }) {
  return h("div",
    h("small", "Readings"),
    h("span", days === null ? h("small", "Counting…") : [h("b", days), h("small", "/30 days")]),
    h("small", last ? `last ${ago(last)}` : "none yet"));
}

/** The dashed line is the dry weight. */
function trend(item, vital, label, unit, leastSpan) {
  const values = item.trend[vital];
  const known = values.filter((value) => value !== null);
  if (!known.length) return h("div", h("small", label), h("span.quiet", NONE));
  const dry = vital === "weight" && item.dry_weight;
  const [low, high] = [Math.min, Math.max].map((extreme) => extreme(...known, dry || known[0]));
  const y = (value) => (13 - ((value - (low + high) / 2) / Math.max(high - low, leastSpan)) * 22).toFixed(1);
  const steps = values.map((value, day) => {
    if (value === null) return "";
    const point = `${(2 + (day * 68) / (values.length - 1)).toFixed(1)} ${y(value)}`;
    // A day or two without a reading is no gap worth showing.
    return values.slice(Math.max(0, day - 3), day).some((before) => before !== null) ? `L${point}` : `M${point}h0`;
  });
  return h("div",
    h("small", label),
    h("span", h("b", figure(vital, known.at(-1))), h("small", ` ${unit}`)),
    h("svg.spark", { viewBox: "0 0 72 26", preserveAspectRatio: "none", "aria-hidden": true },
      dry && h("line", { x1: 2, x2: 70, y1: y(dry), y2: y(dry) }),
      h("path", { d: steps.join("") })));
}
