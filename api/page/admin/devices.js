import { h } from "../dom.js";

export function devicesView() {
  return { element: h("div"), load() {}, draw() {} };
}
