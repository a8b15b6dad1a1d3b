// What the admin's lists have in common.

import { h } from "../dom.js";
import { tell, toast } from "../forms.js";
import { empty } from "../parts.js";

/** A row is {key, cells}. On a phone, each becomes a block with its headings beside its cells. */
export function register(headings, rows, ifNone) {
  if (!rows) return empty("Loading…");
  if (!rows.length) return empty(ifNone);
  return h("table.register",
    h("thead", h("tr", headings.map((heading) => h("th", { scope: "col" }, heading || h("span.unseen", "Actions"))))),
    h("tbody", rows.map(({ key, cells }) => h("tr", { key }, cells.map((cell, place) => h("td", { "data-label": headings[place] }, cell))))));
}

export const button = (text, onclick, of) => h("button", { type: "button", key: text, onclick, "aria-label": of && `${text}: ${of}` }, text);

/** Secrets, as [label, text] pairs, that the service cannot give again. */
export function reveal(title, note, secrets) {
  const field = ([label, value]) => {
    const input = h("input", { value, readonly: true });
    // The clipboard's own interface is withheld from a page that is served without TLS.
    const copy = () => (input.select(), toast(document.execCommand("copy") ? "Copied" : "Copy the selected text"));
    return h("div.secret", h("label.field", h("span", label), input), button("Copy", copy, label));
  };
  tell(title, h("p", note), secrets.map(field));
}
