import { $, colour, plot, taskUrl, thumbnailUrl } from "./page.js";
import { findSimilar } from "./similar.js";

let drawn = null;
let listening = false;

export async function showMap(map, analysis, next) {
  drawn = [map, analysis, next];
  $("#map-empty").hidden = Boolean(map.tasks);
  $("#map-plot").hidden = !map.tasks;
  if (!map.tasks) return;

  const rows = new Map(map.tasks.map((task, row) => [task, row]));
  const rowsOf = (tasks) => tasks.filter((task) => rows.has(task)).map((task) => rows.get(task));
  const matches = analysis.colours?.length === map.tasks.length;
  const classOf = (row) => (matches ? analysis.colours[row] : -1);
  const trace = (chosen, marker, more) => ({
    type: "scattergl", mode: "markers", hoverinfo: "none", showlegend: false, marker, ...more,
    x: chosen.map((row) => map.x[row]), y: chosen.map((row) => map.y[row]), customdata: chosen,
  });

  // A trace for each colour draws far faster than a colour for each point.
  const byPrediction = $("#colour-by").value === "prediction";
  const groups = Map.groupBy(map.tasks.keys(), (row) => (byPrediction ? classOf(row) : -1));
  const size = map.tasks.length > 20000 ? 2 : map.tasks.length > 1000 ? 4.5 : 7;
  const labelled = rowsOf(analysis.labelled ?? []);
  const outline = { color: "#262522", width: 1.5 };
  await plot("#map-plot", [
    ...[...groups].map(([index, chosen]) => trace(chosen, { size, color: colour(index), opacity: 0.6 })),
    trace(labelled, { size: 9, color: labelled.map((row) => colour(classOf(row))), line: outline }, { name: "Labelled", showlegend: true }),
    trace(rowsOf(next), { size: 11, symbol: "diamond", color: "white", line: outline }, { name: "Next in the queue", showlegend: true }),
  ], {
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 0 },
    xaxis: { visible: false },
    yaxis: { visible: false },
    hovermode: "closest",
    uirevision: map.version,
  });
  if (!listening) listen();
}

function listen() {
  listening = true;
  const taskAt = (event) => drawn[0].tasks[event.points[0].customdata];
  $("#map-plot").on("plotly_hover", (event) => {
    const analysis = drawn[1];
    const task = taskAt(event);
    const name = analysis.classes?.find((one) => one.colour === analysis.colours[event.points[0].customdata])?.name;
    const source = analysis.labelled?.includes(task) ? "labelled" : "predicted";
    $("#hover img").src = thumbnailUrl(task);
    $("#hover figcaption").textContent = `Task ${task}${name ? `, ${source} ${name}` : ""}`;
    Object.assign($("#hover").style, { left: `${event.event.clientX + 14}px`, top: `${Math.max(event.event.clientY - 180, 0)}px` });
    $("#hover").hidden = false;
  });
  $("#map-plot").on("plotly_unhover", () => { $("#hover").hidden = true; });
  $("#map-plot").on("plotly_click", (event) => {
    if ($("#click-does").value === "open") window.open(taskUrl(taskAt(event)), "_blank", "noopener");
    else findSimilar(taskAt(event));
  });
  $("#colour-by").onchange = () => showMap(...drawn);
}
