import { $, ACCENT, call, card, colour, count, element, percent, plot } from "./page.js";
import { findSimilar } from "./similar.js";

const AUDIT_SIZE = 30;

export function showClasses({ classes = [], new_class: chance }) {
  $("#classes-empty").hidden = classes.length > 0;
  $("#classes table").hidden = !classes.length;
  const largest = Math.max(...classes.map((one) => one.share ?? 0), 1e-9);
  $("#classes tbody").replaceChildren(...classes.map((one) => {
    const fill = `background: ${colour(one.colour)}`;
    const seen = one.labels > 0;
    const bar = element("div", { style: `${fill}; width: ${100 * (one.share ?? 0) / largest}%` });
    return element("tr", {},
      element("td", {}, element("span", { className: "swatch", style: fill }), one.name),
      element("td", { className: "number" }, count(one.labels)),
      element("td", { className: "share note" }, seen ? bar : "not seen yet"),
      element("td", { className: "number" }, seen && one.share !== null ? percent(one.share) : ""));
  }));
  const unseen = classes.filter((one) => !one.labels).length;
  $("#new-class").textContent = !classes.length ? "" : unseen
    ? `${unseen} of ${classes.length} classes not seen yet. Chance that the next label is a new class: ${percent(chance)}.`
    : "Every class has been seen.";
}

export function showOutlook({ outlook }) {
  $("#enough-empty").hidden = Boolean(outlook);
  $("#enough-body").hidden = !outlook;
  if (!outlook) return;
  const { curve, gain, advice } = outlook;
  const now = curve.at(-1);
  $("#accuracy").textContent = percent(now.accuracy);
  $("#interval").textContent = `estimated accuracy on the other images\n90% interval: ${range(now)}`;
  $("#advice").textContent = advice;
  const x = curve.map((point) => point.labels);
  const edge = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
  plot("#curve-plot", [
    { ...edge, y: curve.map((point) => point.low) },
    { ...edge, y: curve.map((point) => point.high), fill: "tonexty", fillcolor: "rgba(76,95,169,0.13)" },
    { x, y: curve.map((point) => point.accuracy), name: "so far", mode: "lines+markers", line: { color: ACCENT } },
    { x: [now.labels, now.labels + 50], y: [now.accuracy, now.accuracy + gain], name: "expected", mode: "lines", line: { color: ACCENT, dash: "dot" } },
  ], {
    height: 150,
    margin: { l: 42, r: 8, t: 8, b: 36 },
    xaxis: { title: { text: "Labels", standoff: 4 }, fixedrange: true, rangemode: "tozero", showgrid: false, zeroline: false },
    yaxis: { tickformat: ".0%", fixedrange: true, gridcolor: "#ecebe5" },
  });
}

export function showAudit({ audit }, open) {
  const result = audit && `Audit of ${audit.labels} random images: ${percent(audit.accuracy)} (${range(audit)}).`;
  const waiting = open && `${open} audit images are in the queue.`;
  $("#audit-note").textContent = [result, waiting].filter(Boolean).join(" ")
    || "For an unbiased figure, label a random sample on top of the budget.";
  $("#audit").textContent = open ? "Cancel the audit" : `Audit ${AUDIT_SIZE} random images`;
  $("#audit").onclick = () => call("audit", { size: open ? 0 : AUDIT_SIZE });
}

export function showSecondLooks({ second_looks: looks = [] }) {
  $("#looks-note").textContent = looks.length
    ? "Labels that a model trained on the other labels disagrees with, strongest first."
    : "No label to doubt yet.";
  $("#looks").replaceChildren(...looks.map((look) => card(look,
    element("div", {}, look.label),
    element("div", { className: "note" }, `or ${look.guess}?`),
    element("button", { onclick: () => findSimilar(look.id) }, "More like this"))));
}

export function showDuplicates({ duplicates = [], groups }) {
  const shown = groups > duplicates.length ? `, the largest ${duplicates.length} shown` : "";
  $("#duplicates-note").textContent = groups ? `${count(groups)} ${groups > 1 ? "groups" : "group"} of images that look the same${shown}.` : "None found.";
  $("#groups").replaceChildren(...duplicates.map(({ tasks, size }) =>
    element("div", { className: "group note" }, ...tasks.map((task) => card(task)), size > tasks.length ? `+${count(size - tasks.length)}` : "")));
}

function range({ low, high }) {
  return `${percent(low)} to ${percent(high)}`;
}
