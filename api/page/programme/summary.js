import { h } from "../dom.js";

export function summaryView() {
  return { element: h("div"), load() {}, draw() {} };
}
