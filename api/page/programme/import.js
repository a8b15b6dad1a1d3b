import { h } from "../dom.js";

export function importView() {
  return { element: h("div"), load() {}, draw() {} };
}
