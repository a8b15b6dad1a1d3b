import { h } from "../dom.js";

export function alarmReportView() {
  return { element: h("div"), load() {}, draw() {} };
}
