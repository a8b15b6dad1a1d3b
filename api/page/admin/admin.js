import { h } from "../dom.js";

export function adminView() {
  return { element: h("div"), load() {}, draw() {} };
}
