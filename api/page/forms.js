// Dialogs, and the outcome of an action. A dialog stands outside the live views, so no update can touch it.

import { h } from "./dom.js";
import { refresh } from "./live.js";
import { duration, MINUTE } from "./words.js";

let toastTimer;

/** An action would have covered something that the person has not seen. */
export class News extends Error {}

const failure = (error) => toast(error instanceof News ? error.message : `Not confirmed: ${error.message}`, true);

export function toast(text, failed = false) {
  const holder = document.getElementById("toast");
  holder.replaceChildren(h("p", { class: failed && "failed" }, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => holder.replaceChildren(), failed ? 12_000 : 3000);
}

/** Runs an action that needs no form, and says how it went. */
export async function act(action, done) {
  try {
    await action();
    toast(done);
  } catch (error) {
    failure(error);
  }
  refresh();
}

/**
 * A field is {name, label, value, hint}, with `options` as [value, text] pairs or else the attributes of an input.
 * Fields with the same `section` stand under that heading.
 * `action` gets all the values and those that were changed; an empty field is null. With `done` null, nothing is said after.
 */
export function ask({ title, about, note, fields = [], submit = "Save", done = "Saved", grave = false, action }) {
  const controls = fields.map(control);
  const values = () => Object.fromEntries(controls.map(({ name, read }) => [name, read()]));
  const first = values();
  const fault = h("p.fault", { role: "alert" });
  let busy = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    busy = true;
    try {
      const given = values();
      await action(given, Object.fromEntries(Object.entries(given).filter(([name, value]) => value !== first[name])));
      dialog.close();
      if (done) toast(done);
    } catch (error) {
      fault.textContent = withLabels(error.message, fields);
      // The news is behind the dialog.
      if (error instanceof News) dialog.close();
      if (!dialog.open) failure(error);
    }
    busy = false;
    refresh();
  }

  const dialog = h("dialog", { "aria-label": title, class: fields.length > 4 && "wide" },
    h("form", { onsubmit },
      h("header", h("h2", title), about && h("p.quiet", about)),
      note && h("p", note),
      h("div.fields", controls.map(({ element }, place) => [heading(fields[place], fields[place - 1]), element])),
      h("footer",
        fault,
        h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
        h("button", { class: grave ? "grave" : "primary" }, submit))));
  open(dialog);
}

export function open(dialog) {
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}

/** A dialog that only says something. */
export function tell(title, ...content) {
  open(h("dialog", { "aria-label": title }, h("form", { method: "dialog" }, h("h2", title), content, h("footer", h("button.primary", "Done")))));
}

const heading = ({ section }, before) => section && section !== before?.section && h("h3", section);

/** The service puts a field's key before what is wrong with it. */
function withLabels(message, fields) {
  const label = (key) => fields.find(({ name }) => name.toLowerCase() === key.toLowerCase())?.label ?? key;
  return message.replace(/(?<=^|; )[\w.]+(?=: )/g, label);
}

export function minutesField(label) {
  const options = [15, 30, 60, 120, 240, 480].map((minutes) => [minutes, duration(minutes * MINUTE)]);
  return { name: "minutes", label, options, value: 30 };
}

export function timeField(name, label, ts) {
  const local = new Date(ts - new Date(ts).getTimezoneOffset() * MINUTE).toISOString().slice(0, 19);
  return { name, label, value: local, type: "datetime-local", step: 1, required: true };
}

function control({ name, label, value = null, hint, options, section: _, ...attributes }) {
  const option = ([each, text]) => h("option", { selected: each === value, value: String(each ?? "") }, text);
  const input = options
    ? h("select", { name, ...attributes }, options.map(option))
    : h("input", { name, value, autocomplete: "off", ...attributes });
  function read() {
    if (options) return options[input.selectedIndex][0];
    if (!input.value.trim()) return null;
    if (input.type === "datetime-local") return new Date(input.value).toISOString();
    return input.type === "number" ? input.valueAsNumber : input.value.trim();
  }
  return { name, read, element: h("label.field", h("span", label, hint && h("small", ` ${hint}`)), input) };
}
