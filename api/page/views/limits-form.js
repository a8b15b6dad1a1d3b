// A patient's own limits, and what a change of them would have raised.

import { send } from "../api.js";
import { h, show } from "../dom.js";
import { open, toast } from "../forms.js";
import { refresh } from "../live.js";
import { highBeside } from "../parts.js";
import { about, nonEmpty, path } from "./patient-forms.js";
import { capital, count, lowered, moment, named } from "../words.js";

const COMPARISONS = { ">": "above", "<": "below", ">=": "at or above", "<=": "at or below" };
const TYPING_PAUSE = 500;
const CONSCIOUSNESS = "Consciousness counts A, C, V, P, U from 0.";
const NOTE = `An empty field follows the profile. Exercise never lifts a limit that you set here. ${CONSCIOUSNESS}`;
const INVITATION = "Change a limit to see what it would have raised in the last 7 days.";

export const limitName = (limit) => `${named(limit.signal)}${limit.signal.includes("weight") ? ", kg," : ""} ${COMPARISONS[limit.comparison]}`;
export const limitDefault = (limit, limits) => (limit.default === highBeside(limit, limits)?.default ? "none" : limit.default);

export const editLimits = (patient, limits) => limitsDialog(limits, {
  about: about(patient), note: NOTE,
  save: (changes) => send("PATCH", path(patient, "/limits"), changes),
  rehearse: (changes) => send("POST", path(patient, "/limits/preview"), changes),
});

export const editSiteLimits = (profile, limits) => limitsDialog(limits, {
  about: `Every ${profile} patient who has none of their own`, note: `An empty field has the default. ${CONSCIOUSNESS}`,
  save: (changes) => send("PATCH", "settings", { limits: { [profile]: changes } }),
});

function limitsDialog(limits, { about, note, save, rehearse }) {
  const fields = limits.map((limit) => limitField(limit, limits));
  const changed = () => fields.filter((field) => field.read() !== field.own);
  const changes = () => Object.fromEntries(changed().map((field) => [field.limit.name, field.read()]));
  const fault = h("p.fault", { id: "limit-fault", role: "alert" });
  const preview = h("div.limits-preview", { role: "status", hidden: !rehearse }, h("p.quiet", INVITATION));
  let timer;
  let edits = 0;
  let previewing = Promise.resolve();
  let saving = false;

  function oninput() {
    const edit = ++edits;
    clearFault();
    if (!rehearse) return;
    clearTimeout(timer);
    show(preview, h("p.quiet", nonEmpty(changes()) ? "Going over the last 7 days…" : INVITATION));
    // One at a time, since a week at a reading a second takes the service a while.
    timer = setTimeout(() => (previewing = previewing.then(() => showPreview(edit))), TYPING_PAUSE);
  }

  async function showPreview(edit) {
    if (edit !== edits || !dialog.open || !nonEmpty(changes())) return;
    try {
      const found = await rehearse(changes());
      if (edit === edits) show(preview, comparison(found));
    } catch (error) {
      if (edit !== edits) return;
      show(preview, h("p.quiet", blame(error) ? "No preview until the marked limit is put right." : `No preview. ${error.message}.`));
    }
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (saving) return;
    saving = true;
    clearFault();
    try {
      if (nonEmpty(changes())) await save(changes());
      dialog.close();
      toast("Saved");
    } catch (error) {
      if (!dialog.open) toast(`Not confirmed: ${inWords(error.message, limits)}`, true);
      else if (!blame(error, { focus: true })) preview.after(Object.assign(fault, { textContent: error.message }));
    }
    saving = false;
    refresh();
  }

  /** Puts an error under the field that it is about. Of two that clash, that is one that was changed. */
  function blame(error, { focus = false } = {}) {
    const field = changed().find(({ limit }) => error.message.includes(limit.name));
    if (!field) return false;
    fault.textContent = `${capital(inWords(error.message.replace(field.limit.name, "this limit"), limits))}.`;
    field.element.append(fault);
    field.input.setAttribute("aria-invalid", true);
    field.input.setAttribute("aria-describedby", fault.id);
    if (focus) field.input.focus({ preventScroll: true });
    // Unless the person has gone on to type elsewhere.
    if (field.input === document.activeElement) field.element.scrollIntoView({ block: "nearest" });
    return true;
  }

  function clearFault() {
    fault.remove();
    for (const { input } of fields) for (const name of ["aria-invalid", "aria-describedby"]) input.removeAttribute(name);
  }

  const dialog = h("dialog.wide.limits", { "aria-label": "Alert limits" },
    h("form", { onsubmit, oninput },
      h("header", h("h2", "Alert limits"), h("p.quiet", about)),
      h("div.scrolling", h("p", note), h("div.fields", fields.map(({ element }) => element))),
      preview,
      h("footer", h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"), h("button.primary", "Save"))));
  open(dialog);
}

function limitField(limit, limits) {
  const own = limit.overridden ? limit.threshold : null;
  const input = h("input", { name: limit.name, value: own, type: "number", step: "any", autocomplete: "off", placeholder: `${limitDefault(limit, limits)} (default)` });
  const element = h("div", h("label.field", h("span", limitName(limit), h("small", ` · ${limit.priority} priority`)), input));
  return { limit, own, input, element, read: () => (input.value ? input.valueAsNumber : null) };
}

const inWords = (message, limits) => limits.reduce((said, limit) => said.replaceAll(limit.name, `“${limitName(limit)}” (${limit.priority})`), message.replace(/^Limit /, ""));

function comparison({ readings, alerts, present_alerts }) {
  if (!readings) return h("p", "There are no readings from the last 7 days to try these limits on.");
  const tally = (list, kind) => {
    const theirs = list.filter((alert) => alert.kind === kind);
    const high = theirs.filter((alert) => alert.priority === "high").length;
    return `${theirs.length}${high ? ` (${high} high)` : ""}`;
  };
  const kinds = [...new Set([...alerts, ...present_alerts].map((alert) => alert.kind))];
  const differences = kinds.filter((kind) => tally(alerts, kind) !== tally(present_alerts, kind));
  const gone = present_alerts.filter((alert) => !alerts.some((other) => other.kind === alert.kind && overlap(alert, other)));
  const rows = (list) => h("ul", list.toReversed().map((alert) => h("li", h("strong", moment(alert.raised_ts)), ` ${alert.reason} `, h("small", `${alert.priority} priority`))));
  return [
    h("p", "In the last 7 days these limits would have raised ", h("strong", count(alerts.length, "alert")), `. The present ones give ${present_alerts.length}.`),
    differences.length > 0 && h("p.quiet", `Changes: ${differences.map((kind) => `${lowered(kind)} from ${tally(present_alerts, kind)} to ${tally(alerts, kind)}`).join("; ")}.`),
    kinds.length > 0 && h("details",
      h("summary", "Show the alerts"),
      h("div", { tabindex: 0, role: "group", "aria-label": "Alerts of the last 7 days" },
        alerts.length > 0 && [h("h3", "Would be raised"), rows(alerts)],
        gone.length > 0 && [h("h3", "Would no longer be raised"), rows(gone)])),
  ];
}

const overlap = (one, other) => !(one.cleared_ts && one.cleared_ts < other.onset_ts) && !(other.cleared_ts && other.cleared_ts < one.onset_ts);
