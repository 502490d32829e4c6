// Keeps a page current by fetching it again. The server renders everything; this only patches in what changed.
"use strict";

const LEAST_PAUSE_MS = 1500;
const DEADLINE_MS = 60000;

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

// Nodes that did not change are kept, and with them the reader's focus, selection and opened details.
function patch(shown, fresh) {
  if (shown.nodeName === "DETAILS" && fresh.nodeName === "DETAILS") fresh.open = shown.open;
  if (shown.isEqualNode(fresh)) return;
  const isAlike =
    shown.cloneNode().isEqualNode(fresh.cloneNode()) && shown.childNodes.length === fresh.childNodes.length;
  if (!isAlike) return shown.replaceWith(fresh);
  const freshChildren = [...fresh.childNodes];
  [...shown.childNodes].forEach((child, index) => patch(child, freshChildren[index]));
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(DEADLINE_MS) });
  if (response.redirected) return location.reload(); // The session has ended.
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = fresh.title;
  patch(document.querySelector("main"), fresh.querySelector("main"));
}

async function follow() {
  const connection = document.getElementById("connection");
  let pauseMs = LEAST_PAUSE_MS;
  while (document.querySelector("main[data-live]")) {
    await sleep(pauseMs);
    if (document.hidden) continue;
    const began = performance.now();
    let trouble = "";
    try {
      await refresh();
    } catch {
      trouble = "The server is not answering, so this page may be out of date. Trying again.";
    }
    if (connection.textContent !== trouble) connection.textContent = trouble;
    // The server also executes plans, so a page that is slow to make is asked for less often.
    pauseMs = Math.min(DEADLINE_MS, Math.max(LEAST_PAUSE_MS, 4 * (performance.now() - began)));
  }
}

follow();
