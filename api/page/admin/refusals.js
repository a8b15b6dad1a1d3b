// What devices sent that could not be used. Repeats of one fault from one sender make one row.

import { list } from "../api.js";
import { h, show } from "../dom.js";
import { empty } from "../parts.js";
import { keepPlace, place } from "../place.js";
import { SECOND, capital, count, listed, moment, named } from "../words.js";

const RENEW = 10 * SECOND;
const SHOWN = 100;
const REASONS = {
  not_lent: "Device was not lent", unknown_device: "Unknown device", wrong_subject: "About another patient",
  bad_topic: "Wrong topic", bad_patient_id: "Faulty patient id", too_large: "Too large", too_many: "Too many entries",
  not_utf8: "Unreadable text", bad_json: "Unreadable message", bad_shape: "Wrong layout", no_vitals: "No vital in it",
  bad_time: "Unreadable time", future_time: "Clock is ahead", missing_time: "No time given", bad_value: "Impossible value",
  bad_rate: "Impossible ECG rate", wrong_rate: "Wrong ECG rate", bad_length: "Wrong ECG length",
};
const said = (reason) => REASONS[reason] ?? named(reason);

export function refusalsView() {
  let groups = null;
  let renewAt = 0;
  const search = h("input", {
    type: "search", placeholder: "Device, patient or reason", "aria-label": "Find a refusal", value: place().q,
    oninput: () => (keepPlace({ q: search.value }), draw()),
  });
  const rows = h("div", { tabindex: -1 });

  function draw() {
    if (!groups) return show(rows, empty("Loading…"));
    const words = search.value.toLowerCase().split(/\s+/);
    const found = groups.filter(([{ topic, reason }]) => words.every((word) => `${topic} ${said(reason)} ${reason}`.toLowerCase().includes(word)));
    show(rows,
      found.length ? h("ul", found.slice(0, SHOWN).map(row)) : empty(groups.length ? "No refusal matches." : "Nothing has been refused."),
      found.length > SHOWN && empty(`Search to see the other ${found.length - SHOWN}.`));
  }

  return {
    element: h("section.card.flush.refusals",
      h("div.tools", h("h2", "Refusals"), h("p.quiet", "What was sent but could not be used; the latest 1,000."), search),
      rows),
    async load() {
      if (Date.now() < renewAt) return;
      const alike = new Map();
      for (const each of (await list("refusals")).items) {
        const key = `${each.topic} ${each.reason}`;
        alike.set(key, [...(alike.get(key) ?? []), each]);
      }
      [groups, renewAt] = [[...alike.values()], Date.now() + RENEW];
    },
    draw,
  };
}

function row(repeats) {
  const [{ ts, topic, reason, detail, excerpt }] = repeats;
  return h("li", { key: `${topic} ${reason}` },
    h("div.between",
      h("div.actions", h("strong", said(reason)), sender(topic)),
      h("span.quiet", listed(repeats.length > 1 && `${count(repeats.length, "time")} since ${moment(repeats.at(-1).ts)}`, moment(ts, true)))),
    h("p", capital(detail.replace(/\d{4}-\d\d-\d\dT[\d:]{8}\.\d{3}Z/g, (iso) => (Date.parse(iso) ? moment(iso, true) : iso)))),
    excerpt && h("code", excerpt));
}

function sender(topic) {
  const [, kind, name] = topic.match(/^(devices|patients)\/([\w.-]+)\/(?:vitals|ecg|clinical)$/) ?? [];
  if (kind === "devices") return h("a", { href: `#/admin/devices?q=${name}` }, `Device ${name}`);
  return h("span.quiet", kind ? `Patient ${name}` : topic);
}
