import { $, ACCENT, count, element, plot, taskLink } from "./page.js";

const HOLDS_SHOWN = 6;

export function showProblems(problems) {
  $("#problems").replaceChildren(...problems.map((problem) => element("p", {}, problem)));
}

export function showStatus(status) {
  showProblems(status.problems);
  $("#activity").textContent = status.activity;
  Object.assign($("#job"), { hidden: !status.total, max: status.total || 1, value: status.done });
  $("#job-note").textContent = status.total ? `${count(status.done)} of ${count(status.total)}${timeLeft(status.seconds_left)}` : "";
  $("#budget").textContent = `${count(status.used)} of ${count(status.budget)} labels`;
  Object.assign($("#budget-bar"), { max: status.budget || 1, value: status.used });
  const { holds, accepted } = status;
  const notes = [
    ...holds.slice(0, HOLDS_SHOWN),
    holds.length > HOLDS_SHOWN && `and ${holds.length - HOLDS_SHOWN} more`,
    accepted && `${count(accepted)} accepted guesses, not counted as labels`,
  ];
  $("#holds").replaceChildren(...notes.filter(Boolean).map((note) => element("p", {}, note)));
  $("#images").textContent = `${count(status.embedded)} of ${count(status.images)} embedded`;
  const features = { frozen: "With the encoder as it came", adapted: "With the encoder adapted to them" }[status.features];
  const leftOut = status.left_out_count && `${count(status.left_out_count)} left out`;
  $("#images-note").textContent = [features, leftOut].filter(Boolean).join(" · ");

  $("#left-out").hidden = !status.left_out_count;
  $("#left-out tbody").replaceChildren(...status.left_out.map(([id, name, reason]) =>
    element("tr", {}, element("td", {}, taskLink({ id, name }, name)), element("td", {}, reason))));
  showTraining(status.curves);
}

function timeLeft(seconds) {
  if (seconds === null) return "";
  return seconds < 90 ? `, about ${Math.ceil(seconds / 10) * 10} s left` : `, about ${Math.round(seconds / 60)} min left`;
}

function showTraining({ step, loss, spread }) {
  if (!loss?.length) {
    $("#training-note").textContent = "Has not run";
    return;
  }
  $("#training-note").textContent = `Loss ${loss.at(-1).toFixed(2)} · spread ${spread.at(-1).toFixed(2)} (0 is collapse)`;
  const line = { x: step, mode: "lines" };
  plot("#training-plot", [
    { ...line, y: loss, name: "loss", line: { color: ACCENT, width: 1.5 } },
    { ...line, y: spread, name: "spread", yaxis: "y2", line: { color: "#54a24b", width: 1.5, dash: "dot" } },
  ], {
    height: 38,
    xaxis: { visible: false },
    yaxis: { visible: false },
    yaxis2: { visible: false, overlaying: "y", range: [0, 1.05] },
  }, { staticPlot: true });
}
