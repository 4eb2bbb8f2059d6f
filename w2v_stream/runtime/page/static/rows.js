// An item as a line of a list.

import { element } from "./dom.js";
import { choose, state, visit } from "./state.js";

/** The attribute that serves as this item's title, if it has one. */
export const titleName = (item) => state.titles.find((name) => name in (item.attributes ?? {}));

export const titleOf = (item) => (titleName(item) ? textOf(item.attributes[titleName(item)]) : item.id);

export function textOf(value) {
  if (Array.isArray(value)) return value.join(", ");
  return String(typeof value === "number" && Math.abs(value) >= 1 ? Number(value.toFixed(4)) : value);
}

/** `details` go under the title, and `figure` beside it. */
export function row(item, { details = [], figure } = {}) {
  const title = titleOf(item);
  const open = { name: `open ${item.id}`, title, onclick: () => choose(item.id) };
  const add = {
    name: `add ${item.id}`,
    title: "Add to the session",
    ariaLabel: `Add ${title} to the session`,
    onclick: () => visit(item.id),
  };
  const below = element("span.detail", {}, titleName(item) && element("span.id.cut", {}, item.id), ...details);
  return element(
    "li.row",
    {},
    element("button.open", open, element("span.cut", {}, title), below),
    figure && element("span.figure", {}, figure),
    element("button.icon", add, "+"),
  );
}

// The up and down arrows move along a list.
addEventListener("keydown", (event) => {
  const sibling = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  const current = event.target.closest?.(".row");
  if (!sibling || !current) return;
  event.preventDefault();
  current[sibling]?.querySelector(event.target.matches(".open") ? ".open" : ".icon").focus();
});
