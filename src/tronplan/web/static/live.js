// Keeps a page current by fetching it again. The server renders everything; this only patches in what changed.
"use strict";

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
  let tookMs = 0;
  for (let main; (main = document.querySelector("main[data-refresh-seconds]")); ) {
    // The server also executes plans, so a page that is slow to make is asked for less often.
    await sleep(Math.max(1000 * main.dataset.refreshSeconds, Math.min(DEADLINE_MS, 4 * tookMs)));
    if (document.hidden) continue;
    const began = performance.now();
    let trouble = "";
    try {
      await refresh();
    } catch {
      trouble = "The server is not answering, so this page may be out of date. Trying again.";
    }
    if (connection.textContent !== trouble) connection.textContent = trouble;
    tookMs = performance.now() - began;
  }
}

follow();
