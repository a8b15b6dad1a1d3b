// How the batch and the online models are doing on this site's own patients.

import { get } from "../api.js";
import { h, show } from "../dom.js";
import { empty, facts, tag } from "../parts.js";
import { NONE, SECOND, count, named } from "../words.js";

const RENEW = 15 * SECOND;
const VARIANTS = ["batch", "online", "served"];
const MODELS = {
  forecast: ["Forecast", "Instability in the next 4 hours. Each label comes from the readings, 4 hours on."],
  cad_risk: ["Coronary artery disease", "Risk from the clinical record. Each label is an outcome that a physician recorded."],
};
const MEASURES = [
  ["auroc", "AUROC", "higher is better"],
  ["log_loss", "Log loss", "lower is better"],
  ["calibration_slope", "Calibration slope", "1 is right"],
  ["calibration_gap", "Calibration gap", "0 is right"],
];

export function modelsView() {
  let models = null;
  let renewAt = 0;
  const cards = h("div.models");
  const lead = h("p.quiet", "The batch model is fixed; the online model corrects it from this site's labels. Each prediction is scored before its label is learned.");
  return {
    element: h("div", h("div.heading", h("h1", "Models"), lead), cards),
    async load() {
      if (Date.now() < renewAt) return;
      models = (await get("models")).items;
      renewAt = Date.now() + RENEW;
    },
    draw: () => show(cards, models?.map(modelCard) ?? empty("Loading…")),
  };
}

function modelCard(model) {
  const [title, purpose] = MODELS[model.name] ?? [named(model.name)];
  const measure = ([name, label, hint]) =>
    h("tr", h("th", { scope: "row" }, label, h("small", ` ${hint}`)), VARIANTS.map((variant) => h("td", model[variant][name]?.toFixed(3) ?? NONE)));
  return h("section.card",
    h("div.actions",
      h("h2", title),
      tag(`Serving the ${model.serving} model`),
      model.drift && tag("Drift detected", "warn"),
      model.labels_suspect && tag("Labels look wrong; learning has stopped", "bad")),
    h("p.quiet", purpose),
    h("table.quality",
      h("thead", h("tr", h("th", `Over ${count(model.window, "label")}`), VARIANTS.map((variant) => h("th", { scope: "col" }, named(variant))))),
      h("tbody", MEASURES.map(measure))),
    model.window > 0 && model.window < 100 && h("p.quiet", "With so few labels, these figures are mostly chance."),
    h("h3", "Calibration"),
    model.window ? calibration(model) : empty("No labels yet."),
    facts([["Labels learned", model.labels.toLocaleString("en")], ["Version served", model.served.version], ["Fitted on", model.fitted_on]]));
}

function calibration(model) {
  const bins = [...model.batch.calibration, ...model.online.calibration];
  const largest = Math.max(...bins.flatMap((bin) => [bin.predicted, bin.observed]));
  const top = [0.04, 0.2, 0.4].find((step) => largest <= step) ?? 1;
  const x = (share) => 52 + (share / top) * 400;
  const y = (share) => 190 - (share / top) * 180;
  const grid = [0, 1, 2, 3, 4].map((step) => (step * top) / 4).map((share) => [
    h("line.grid", { x1: x(0), x2: x(top), y1: y(share), y2: y(share) }),
    h("text", { x: x(0) - 6, y: y(share) + 4, "text-anchor": "end" }, `${Math.round(share * 100)}%`),
    h("text", { x: x(share), y: 206, "text-anchor": "middle" }, `${Math.round(share * 100)}%`),
  ]);
  const curve = (variant) => {
    const points = model[variant].calibration.map((bin) => [x(bin.predicted), y(bin.observed)]);
    const mark = ([cx, cy]) => (variant === "batch" ? h("circle.batch", { cx, cy, r: 3.5 }) : h("rect.online", { x: cx - 3, y: cy - 3, width: 6, height: 6 }));
    return [h(`path.${variant}`, { d: `M${points.join("L")}` }), points.map(mark)];
  };
  return [
    h("svg.calibration", { viewBox: "0 0 480 226", role: "img", "aria-label": "Observed share of events against predicted risk" },
      grid,
      h("line.ideal", { x1: x(0), y1: y(0), x2: x(top), y2: y(top) }),
      curve("batch"),
      curve("online"),
      h("text", { x: x(top / 2), y: 222, "text-anchor": "middle" }, "Predicted"),
      h("text", { transform: "translate(11 100) rotate(-90)", "text-anchor": "middle" }, "Observed")),
    h("ul.legend", h("li", h("i.batch"), "Batch"), h("li", h("i.online"), "Online"), h("li", h("i.ideal"), "Perfect")),
  ];
}
