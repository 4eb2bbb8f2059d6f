// The session that the user clicks together, what the model recommends for it, and why.

import { latest, post } from "./api.js";
import { byId, element, emptyState, fill, isPointedAt } from "./dom.js";
import { row, titleOf } from "./rows.js";
import { choose, mark, on, setSession, state } from "./state.js";

const RECOMMENDATIONS = 10;
const REASONS = { transitions: "seen together", vectors: "similar vector", trending: "trending" };
const HINT = "Press + beside any item to add it, and watch the recommendations follow.";
const [panel, clear] = ["advice", "clear"].map(byId);

async function load() {
  const { session } = state;
  const [visited, advice] = await Promise.all([
    post("v1/rank", { candidates: session, session: [], attributes: true, explain: true }),
    post("v1/recommend", { session, k: RECOMMENDATIONS, attributes: true, explain: true }),
  ]);
  const known = new Map(visited.items.filter((item) => item.signals).map((item) => [item.id, item]));
  return { session, known, items: advice.items };
}

function show({ session, known, items }) {
  const isExplained = known.size > 0; // otherwise the answer is what is trending
  const longest = Math.max(...items.map((item) => gainsOf(item).reduce((sum, [, gain]) => sum + gain, 0)));
  const rows = items.map((item) => {
    const line = row(item, { details: isExplained ? reasons(item, longest) : [] });
    line.classList.toggle("fresh", isExplained && !state.recommended.includes(item.id));
    return line;
  });
  const visits = session.map((id, at) => visitLine(id, known.get(id), at));
  fill(
    panel,
    visits.length ? element("ol.visits", {}, ...visits) : element("p.hint", {}, HINT),
    element("h3", {}, isExplained ? "Recommended next" : "Trending now"),
    isExplained && legend(items),
    rows.length ? element("ul", {}, ...rows) : emptyState("There is nothing to recommend."),
  );
  mark("recommended", isExplained ? items : []);
}

function visitLine(id, item, at) {
  const title = item ? titleOf(item) : `${id} (unknown or hidden)`;
  const remove = { name: `remove ${at}`, ariaLabel: `Remove ${title} from the session` };
  return element(
    "li",
    {},
    element("button.cut", { name: `visit ${at}`, title, onclick: () => choose(id) }, title),
    element("button.icon", { ...remove, onclick: () => setSession(state.session.toSpliced(at, 1)) }, "×"),
  );
}

/** What the score would lose without each signal, for those that speak for the item. */
function gainsOf(item) {
  return Object.keys(REASONS)
    .map((name) => [name, item.signals[name]])
    .filter(([, gain]) => gain > 0);
}

function reasons(item, longest) {
  const gains = gainsOf(item);
  const text = gains.map(([name, gain]) => `${REASONS[name]} +${gain.toFixed(2)}`).join(", ");
  const parts = gains.map(([name, gain]) => element(`i.${name}`, { style: `width: ${(100 * gain) / longest}%` }));
  const [main] = gains.toSorted((a, b) => b[1] - a[1]);
  return [
    main && element("span.cut", {}, REASONS[main[0]]),
    element("span.bar", { role: "img", title: text, ariaLabel: text }, ...parts),
  ];
}

function legend(items) {
  const used = Object.keys(REASONS).filter((name) => items.some((item) => item.signals[name] > 0));
  const entries = used.map((name) => element("li", {}, element(`i.${name}`), REASONS[name]));
  return element("ul.legend", { title: "What each score would lose without a signal" }, ...entries);
}

const request = latest(load, show, (error) => fill(panel, emptyState(error.message)));

function update() {
  clear.disabled = !state.session.length;
  request();
}

clear.onclick = () => {
  panel.focus();
  setSession([]);
};

on("session", update);
on("refresh", () => isPointedAt(panel) || update());
