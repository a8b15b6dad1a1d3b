import { h } from "../dom.js";

export function teamsView() {
  return { element: h("div"), load() {}, draw() {} };
}
