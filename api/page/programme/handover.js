import { h } from "../dom.js";

export function handoverView() {
  return { element: h("div"), load() {}, draw() {} };
}
