// One run's page: follows the history, shows the selected row, and sends the forms.
// The only HTML inserted here is the server's own, where the templates have escaped every value.
import { Chart } from "./chart.js";

const FASTEST_MS = 1000;
const SLOWEST_MS = 5000;
const byId = (id) => document.getElementById(id);
const { query } = byId("run").dataset;
const inserted = new Map();
let wake = () => {};

async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The swfkit server does not answer.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function fill(id, html) {
  if (inserted.get(id) === html) return;
  inserted.set(id, html);
  byId(id).innerHTML = html;
  byId(id).hidden = !html;
}

function report(text, tone) {
  byId("live").textContent = text;
  byId("live").dataset.tone = tone;
}

let entryRequests = 0;
async function showEntry(key) {
  const mine = ++entryRequests;
  try {
    const html = await (await request(`/run/entry${query}&key=${key}`)).text();
    if (mine === entryRequests) fill("entry", html);
  } catch (error) {
    if (mine !== entryRequests) return;
    inserted.delete("entry");
    byId("entry").textContent = error.message;
  }
}

// The times of an open row change at every look, which must not disturb someone who is reading it.
function refreshEntry(row) {
  if (row && (row.ended !== undefined || !byId("entry").matches(":hover, :focus-within"))) showEntry(row.key);
}

const chart = new Chart((key) => {
  history.replaceState(null, "", `${query}#${key}`);
  showEntry(key);
});

for (const dialog of document.querySelectorAll("dialog")) {
  const form = dialog.querySelector("form");
  const alert = form.querySelector("[role=alert]");
  const send = form.querySelector(".primary");
  document.querySelector(`[data-open=${dialog.id}]`).addEventListener("click", () => dialog.showModal());
  form.querySelector("[data-close]").addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => alert.replaceChildren());
  // An unchanged signal that is sent again after an error keeps its id, so the run reads it once.
  let token = crypto.randomUUID();
  for (const type of ["input", "reset"]) form.addEventListener(type, () => (token = crypto.randomUUID()));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    send.disabled = true;
    try {
      // JSON, because form encoding would turn each line feed into CR LF.
      const body = JSON.stringify({ ...Object.fromEntries(new FormData(form)), token });
      await request(form.action, { method: "POST", body, headers: { "Content-Type": "application/json" } });
      form.reset();
      dialog.close();
      wake();
    } catch (error) {
      alert.textContent = error.message;
    } finally {
      send.disabled = false;
    }
  });
}

document.addEventListener("visibilitychange", () => wake());

let seen = { events: 0, since: 0, open: true };
let pause = FASTEST_MS;
while (seen.open) {
  if (!document.hidden || !seen.events) {
    try {
      const update = await (await request(`/run/updates${query}&events=${seen.events}&since=${seen.since}`)).json();
      for (const [id, html] of Object.entries(update.regions)) fill(id, html);
      chart.update(update.rows, update.start, update.end);
      if (!seen.events) chart.select(location.hash.slice(1));
      else refreshEntry(update.rows.find((row) => row.key === chart.selected));
      pause = update.events > seen.events ? FASTEST_MS : Math.min(SLOWEST_MS, pause * 1.3);
      seen = update;
      report(seen.open ? "Live" : "", "quiet");
    } catch (error) {
      pause = SLOWEST_MS;
      report(`Not updating. ${error.message}`, "bad");
    }
  }
  if (!seen.open) byId("actions")?.remove();
  else await new Promise((resolve) => setTimeout((wake = resolve), pause));
}
