// Narrows the alerts to a patient, a kind and a stretch of days. What is chosen stands in the address.

import { get } from "../api.js";
import { h, show } from "../dom.js";
import { about } from "./patient-forms.js";
import { place } from "../place.js";
import { session } from "../session.js";
import { endOfDay, named, startOfDay } from "../words.js";

const MOST_OFFERED = 6;
const NO_FILTERS = { patient: null, kind: null, from: null, to: null };

export const isFiltered = () => Object.keys(NO_FILTERS).some((name) => place()[name]);

/** As `GET /alerts` takes them; null if the days are the wrong way round. */
export function filterParameters() {
  const { patient, kind, ...days } = place();
  const [from, to] = [startOfDay(days.from), endOfDay(days.to)];
  return from && to && from > to ? null : { patient, kind, from, to };
}

/** `change` is given the filters that have changed. */
export function alertFilters(change) {
  let chosen = null;
  let offered = null;

  const search = h("input", { type: "search", placeholder: "Name, bed or record number", maxlength: 100, autocomplete: "off", oninput: offer });
  const kinds = session.site.alert_kinds.map((kind) => [kind, named(kind)]).sort(([, one], [, other]) => one.localeCompare(other));
  const day = (name) => h("input", { type: "date", max: "2099-12-31", onchange: ({ target }) => change({ [name]: target.value }) });
  const inputs = {
    kind: h("select", { onchange: ({ target }) => change({ kind: target.value }) }, [["", "Any kind"], ...kinds].map(([value, text]) => h("option", { value }, text))),
    from: day("from"),
    to: day("to"),
  };
  const field = (label, input) => h("label.field", h("span", label), input);
  const [offers, inForce] = [h("ul.offers"), h("div.actions")];
  const folded = h("details",
    h("summary", "Filter by patient, kind or date"),
    h("div.fields", h("div.whose", field("Patient", search), offers), field("Kind", inputs.kind), field("From", inputs.from), field("To", inputs.to)));
  const element = h("div.filters", folded, inForce);

  async function offer() {
    const q = search.value.trim();
    const found = q ? await get("patients", { q, limit: MOST_OFFERED }).catch((error) => ({ items: [], fault: error.message })) : null;
    if (q !== search.value.trim()) return;
    offered = found;
    draw();
  }

  function choose(patient) {
    [chosen, offered, search.value] = [patient, null, ""];
    change({ patient: patient.id });
  }

  /** Takes the filters from the address. */
  function turnTo() {
    for (const [name, input] of Object.entries(inputs)) input.value = place()[name] ?? "";
    folded.open ||= Object.values(inputs).some((input) => input.value);
  }

  async function load() {
    const id = place().patient;
    if (!id || id === chosen?.id) return;
    chosen = await get(`patients/${encodeURIComponent(id)}`).catch((error) => (error.final ? { id } : Promise.reject(error)));
  }

  function draw() {
    const id = place().patient;
    show(offers, offered && [
      offered.items.map((patient) => h("li", { key: patient.id }, h("button", { onclick: () => choose(patient) }, about(patient)))),
      !offered.items.length && h("li.quiet", offered.fault ?? "No patient matches."),
      offered.next && h("li.quiet", "Type more to see others."),
    ]);
    show(inForce,
      id && h("span.chosen", "Alerts of ", h("a", { href: `#/patients/${encodeURIComponent(id)}` }, id === chosen?.id ? about(chosen) : id)),
      id && Object.values(inputs).some((input) => input.value) && h("button", { key: "patient", onclick: () => change({ patient: null }) }, "Any patient"),
      isFiltered() && h("button", { key: "all", onclick: () => (change(NO_FILTERS), turnTo()) }, "Clear filters"));
  }

  return { element, turnTo, load, draw };
}
