import { h } from "../dom.js";

export function worklistView() {
  return { element: h("div"), load() {}, draw() {} };
}
