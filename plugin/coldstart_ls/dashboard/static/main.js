// Polls the status, and fetches the heavier panels only when their versions change.

import { showAudit, showClasses, showDuplicates, showOutlook, showSecondLooks } from "./findings.js";
import { showMap } from "./map.js";
import { call } from "./page.js";
import { noteBudget } from "./similar.js";
import { showProblems, showStatus } from "./status.js";

const POLL_MS = 2000;
let status = {};
let analysis = {};
let map = {};
let marked = "";

async function pollStatus() {
  try {
    status = await call("status");
    showStatus(status);
    noteBudget(status.spent);
  } catch (error) {
    showProblems([error.status === 404
      ? "This project is no longer connected. Add the backend again under Settings > Model."
      : "The backend does not answer. Start it again, and this page will catch up."]);
  }
}

async function pollPanels() {
  const { version, map_version: mapVersion, next = [] } = status;
  if (version !== analysis.version) {
    analysis = { ...await call("analysis"), version };
    showClasses(analysis);
    showOutlook(analysis);
    showSecondLooks(analysis);
    for (const link of document.querySelectorAll(".needs-head")) link.hidden = !analysis.second_looks;
  }
  showAudit(analysis, status.audit_open);
  if (mapVersion !== map.version) {
    map = { ...await call("map"), version: mapVersion };
    showDuplicates(map);
  }
  const wanted = JSON.stringify([version, mapVersion, next]);
  if (wanted !== marked) await showMap(map, analysis, next);
  marked = wanted;
}

async function repeat(work, pause) {
  await work().catch(console.warn);
  setTimeout(repeat, pause, work, pause);
}

await repeat(pollStatus, POLL_MS);
repeat(pollPanels, POLL_MS / 4);
