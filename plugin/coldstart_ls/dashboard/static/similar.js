import { $, call, card, element } from "./page.js";

let queueIsClosed = false;

export function noteBudget(spent) {
  queueIsClosed = spent;
}

export async function findSimilar(task) {
  $("#find-task").value = task;
  const found = await call(`tasks/${task}/similar`).catch(() => null);
  const others = found?.similar ?? [];
  $("#similar-note").textContent = found
    ? `The ${others.length} unlabelled images nearest to ${found.task.name}.`
    : `Task ${task} is not among the embedded images.`;
  $("#similar-cards").replaceChildren(...others.map((one) =>
    card(one, element("label", {}, element("input", { type: "checkbox", checked: true, value: one.id }), ` ${one.id}`))));
  $("#promote").hidden = !others.length;
  $("#similar").scrollIntoView({ block: "nearest", behavior: "smooth" });
}

$("#find").onsubmit = (event) => {
  event.preventDefault();
  findSimilar($("#find-task").valueAsNumber);
};

$("#promote").onclick = async () => {
  const tasks = [...document.querySelectorAll("#similar-cards :checked")].map((box) => Number(box.value));
  await call("promote", { tasks });
  $("#similar-note").textContent = queueIsClosed
    ? `${tasks.length} images will come first once you raise the budget.`
    : `${tasks.length} images are first in the queue, within the budget.`;
};
