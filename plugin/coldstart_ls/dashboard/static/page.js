// What every panel shares. Users' text only ever becomes a text node.

const { project, studio } = document.querySelector("main").dataset;
const PALETTE = ["#4c78a8", "#f58518", "#54a24b", "#e45756", "#b279a2", "#2fb5ad", "#d9b60f", "#ff9da6", "#9d755d", "#5f4fd1"];

export const GREY = "#c9c6bd";
export const ACCENT = "#4c5fa9";
export const $ = (selector) => document.querySelector(selector);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const count = (n) => n.toLocaleString("en");
export const taskUrl = (task) => `${studio}?task=${task}`;
// Not a relative URL, which would inherit a password from the address bar and be refused.
export const url = (path) => `${location.origin}${location.pathname.replace(/[^/]*$/, project)}/${path}`;
export const thumbnailUrl = (task) => url(`tasks/${task}/thumbnail`);

export function colour(index) {
  return index < 0 ? GREY : PALETTE[index] ?? `hsl(${Math.round(index * 137.5) % 360}, 55%, 55%)`;
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function taskLink(task, ...children) {
  return element("a", { href: taskUrl(task.id), target: "_blank", title: task.name }, ...children);
}

export function card(task, ...below) {
  const picture = element("img", { src: thumbnailUrl(task.id), alt: `Task ${task.id}` });
  return element("div", { className: "card" }, taskLink(task, picture), ...below);
}

export async function call(path, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(url(path), post);
  if (!response.ok) throw Object.assign(new Error(response.statusText), { status: response.status });
  return response.json();
}

export function plot(selector, traces, layout, config = {}) {
  const base = {
    margin: { l: 0, r: 0, t: 0, b: 0 },
    showlegend: false,
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: "system-ui, sans-serif", size: 12, color: "#6b6860" },
  };
  return Plotly.react($(selector), traces, { ...base, ...layout }, { displayModeBar: false, responsive: true, ...config });
}
