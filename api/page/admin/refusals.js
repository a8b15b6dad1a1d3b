import { h } from "../dom.js";

export function refusalsView() {
  return { element: h("div"), load() {}, draw() {} };
}
