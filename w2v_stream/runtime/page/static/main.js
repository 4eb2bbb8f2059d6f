// Asks for the server's status each second, shows it, and tells the panels when to ask again.

import { get, key } from "./api.js";
import { showCurves } from "./curves.js";
import { byId, element, fill, whole } from "./dom.js";
import "./item.js";
import "./map.js";
import "./search.js";
import "./session.js";
import { announce, state } from "./state.js";
import "./theme.js";

const POLL_MS = 1000;
const REFRESH_MS = 5000;
const main = document.querySelector("main");
const [lock, banner, pill] = ["lock", "problems", "state"].map(byId);
let refreshAt = 0;

async function poll() {
  if (!document.hidden) await get("page/status").then(show, showFailure);
  if (lock.hidden) setTimeout(poll, POLL_MS);
}

function show({ generation, items, events, problems, has_learner, samples, titles, paused, pinned }) {
  const isServing = generation !== null;
  const orders = [
    paused && "Learning is paused, until `w2v-stream resume`.",
    pinned && `Answers come from checkpoint ${pinned}, until \`w2v-stream unpin\`. The curves are the learner's.`,
  ].filter(Boolean);
  if (!isServing) tell("Waiting for a model", "warn", [...problems, ...orders]);
  else if (problems.length) tell("Needs attention", "warn", [...problems, ...orders]);
  else if (orders.length) tell(pinned ? "Pinned" : "Paused", "warn", orders);
  else tell(has_learner ? "Live" : "Serving", "good", []);
  byId("totals").textContent = isServing ? `${whole(items)} items · ${whole(events)} events learnt` : "";
  byId("forget").hidden = !key.get();
  byId("docs").hidden = Boolean(key.get()); // a link cannot send the key
  byId("curves").hidden = !has_learner;
  byId("no-learner").hidden = has_learner;
  main.hidden = false;
  main.classList.remove("stale");
  if (has_learner) showCurves(samples).catch(() => {}); // the map says so if there is no chart library
  const isDue = state.generation === null || Date.now() >= refreshAt;
  Object.assign(state, { generation, titles });
  if (isDue) {
    refreshAt = Date.now() + REFRESH_MS;
    announce("refresh");
  }
}

function showFailure(error) {
  refreshAt = 0;
  if (error.status === 401) return askForKey();
  tell(error.status ? "Refused" : "Offline", "bad", [error.message + (error.status ? "" : " Trying again.")]);
  main.classList.add("stale");
}

/** Screen readers speak each change, so nothing is written twice. */
function tell(word, tone, problems) {
  if (pill.textContent !== word) Object.assign(pill, { textContent: word, className: `pill ${tone}` });
  Object.assign(banner, { hidden: !problems.length, className: `problems ${tone}` });
  fill(banner, ...problems.map((text) => element("p", {}, text)));
}

function askForKey() {
  tell("Locked", "warn", []);
  byId("wrong-key").hidden = !key.get();
  key.forget();
  [main.hidden, lock.hidden] = [true, false];
  byId("key").focus();
}

lock.onsubmit = (event) => {
  event.preventDefault();
  key.set(byId("key").value.trim());
  lock.reset();
  lock.hidden = true;
  poll();
};

byId("forget").onclick = () => {
  key.forget();
  location.reload();
};

poll();
