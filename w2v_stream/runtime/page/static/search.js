// The search box. Its results take the place of the chosen item until one of them is opened.

import { get, latest } from "./api.js";
import { byId, element, emptyState, fill } from "./dom.js";
import { row } from "./rows.js";
import { choose, on, state } from "./state.js";

const TYPING_MS = 150;
const [box, panel, itemPanel] = ["query", "found", "item"].map(byId);
let timer;
let hasResults = false;

const search = latest(
  async () => ({ text: box.value.trim(), ...(await get("page/items", { q: box.value })) }),
  ({ text, items, timed_out }) => {
    const none = text ? `No item's id or title has “${text}”.` : "The model has no items to show yet.";
    hasResults = items.length > 0;
    fill(
      panel,
      hasResults && element("h3", {}, text ? "Results" : "Trending now"),
      hasResults && element("ul", {}, ...items.map((item) => row(item))),
      timed_out ? emptyState("The search ran out of time before the last item. A whole id is always found.") : null,
      !hasResults && !timed_out && emptyState(none),
    );
    if (state.item === null && hasResults && !box.value) choose(items[0].id);
  },
  (error) => {
    hasResults = false;
    fill(panel, emptyState(error.message));
  },
);

function showResults(shown) {
  const hadFocus = panel.contains(document.activeElement);
  panel.hidden = !shown && state.item !== null;
  itemPanel.hidden = !panel.hidden;
  if (hadFocus && panel.hidden) itemPanel.focus();
}

/** Gives the first result's button. */
async function resultsNow() {
  clearTimeout(timer);
  showResults(true);
  await search();
  return panel.querySelector(".open");
}

box.oninput = () => {
  clearTimeout(timer);
  timer = setTimeout(() => search().then(() => panel.scrollTo(0, 0)), TYPING_MS);
  showResults(box.value !== "");
};

box.onclick = () => showResults(box.value !== "");

box.onkeydown = (event) => {
  if (event.key !== "ArrowDown") return;
  event.preventDefault();
  resultsNow().then((first) => first?.focus());
};

box.form.onsubmit = (event) => {
  event.preventDefault();
  resultsNow().then((first) => first?.click());
};

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches?.("input")) return;
  event.preventDefault();
  box.focus();
  box.select();
});

on("item", () => showResults(false));
on("refresh", () => !hasResults && !panel.hidden && search());
showResults(false);
