// The chosen item: its attributes and its neighbours.

import { get, latest, post } from "./api.js";
import { byId, element, emptyState, fill, isPointedAt } from "./dom.js";
import { row, textOf, titleName, titleOf } from "./rows.js";
import { mark, on, state, visit } from "./state.js";

const NEIGHBOURS = 10;
const panel = byId("item");

async function load() {
  if (state.item === null) return [[], []];
  const answers = await Promise.all([
    post("v1/rank", { candidates: [state.item], session: [], attributes: true }),
    get("v1/similar", { item: state.item, k: NEIGHBOURS, attributes: true }),
  ]);
  return answers.map((answer) => answer.items);
}

function show([[item], similar]) {
  if (!item) return showNone(`The item “${state.item}” is hidden.`);
  const rows = similar.map((other) => row(other, { figure: other.score.toFixed(2) }));
  fill(
    panel,
    about(item),
    element("h3", {}, "Similar items", element("span", {}, "cosine")),
    rows.length ? element("ul", {}, ...rows) : emptyState("The model has no other item to show."),
  );
  mark("similar", similar);
}

function about(item) {
  const pairs = Object.entries(item.attributes).filter(([name]) => name !== titleName(item));
  const chips = pairs.map(([name, value]) =>
    element("div", { title: textOf(value) }, element("dt.cut", {}, name), element("dd.cut", {}, textOf(value))),
  );
  const add = element("button.primary", { name: "add", onclick: () => visit(item.id) }, "Add to session");
  return element(
    "div.about",
    {},
    element("h2", { dir: "auto" }, titleOf(item)),
    element("div.actions", {}, element("span.id.faint.cut", {}, item.id), add),
    chips.length > 0 && element("dl", {}, ...chips),
    !Object.keys(item.attributes).length && element("p.faint", {}, "No catalogue gives it a title or attributes."),
  );
}

function showNone(text) {
  fill(panel, emptyState(text));
  mark("similar", []);
}

const update = latest(load, show, (error) =>
  showNone(error.status === 404 ? `The model does not know the item “${state.item}”.` : error.message),
);

on("item", () => {
  if (navigator.userActivation.isActive) byId("browse").scrollIntoView({ block: "nearest" }); // on a small screen
  update().then(() => panel.scrollTo(0, 0));
});
on("refresh", () => isPointedAt(panel) || update());
