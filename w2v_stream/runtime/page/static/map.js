// The map of the hottest items, with marks on those that the other panels show.

import { get, latest } from "./api.js";
import { asText, draw } from "./charts.js";
import { groupsOf, labelPlace } from "./colours.js";
import { byId, element, whole } from "./dom.js";
import { choose, on, state, visit } from "./state.js";
import { axes } from "./zoom.js";

const LOYALTY_MS = 60_000;
const LONGEST_LABEL = 24;
const [plot, picker, tip, cover] = ["map", "facet", "tip", "map-empty"].map(byId);
let map = null;
let receivedAt = 0;
let wanted; // the name of the facet that the user has picked
let isListening = false;

function receive(next) {
  // Each worker lays out a map of its own, so keep to one of them for as long as it answers now and then.
  if (map && next.atlas !== map.atlas && Date.now() < receivedAt + LOYALTY_MS) return;
  const isSame = next.atlas === map?.atlas && next.generation === map.generation;
  [map, receivedAt] = [next, Date.now()];
  if (isSame) return;
  const names = [...map.facets.map((facet) => facet.name), ""];
  if (String(names) !== String([...picker.options].map((option) => option.value))) {
    picker.replaceChildren(...names.map((value) => element("option", { value }, value || "popularity")));
    picker.value = names.includes(wanted) ? wanted : names[0];
  }
  redraw();
}

async function redraw() {
  if (!map) return;
  if (!map.ids.length) return say("The model has no items to show yet.");
  const groups = groupsOf(map, map.facets.find((facet) => facet.name === picker.value));
  const size = map.ids.length < 500 ? 9 : plot.clientWidth < 500 ? 4 : 5;
  const dots = groups.map(({ places, colour }) => points(places, { color: colour, size, opacity: 0.8 }));
  const layout = { ...axes(), annotations: labels(groups), margin: { l: 0, r: 0, t: 0, b: 0 }, dragmode: "pan" };
  try {
    await draw(plot, [...dots.reverse(), ...marks()], layout, { scrollZoom: true, doubleClick: "autosize" });
  } catch (error) {
    return say(error.message);
  }
  listen();
  say("");
  const entry = ({ name, colour }) =>
    element("li", { title: name }, element("i", { style: `background: ${colour}` }), element("span.cut", {}, name));
  byId("colours").replaceChildren(...groups.map(entry));
  const isOff = state.similar.length && !map.ids.includes(state.item);
  const remark = isOff ? "without the chosen one" : "placed by their vectors";
  byId("map-note").textContent = `The ${whole(map.ids.length)} hottest items, ${remark}`;
}

function points(places, marker, more = {}) {
  const [x, y] = [map.x, map.y].map((values) => places.map((place) => values[place]));
  const customdata = places.map((place) => map.ids[place]);
  return { x, y, customdata, mode: "markers", marker, hoverinfo: "none", ...more };
}

function marks() {
  const color = getComputedStyle(plot).color;
  const trace = (ids, marker, more) => {
    const places = ids.map((id) => map.ids.indexOf(id)).filter((place) => place >= 0);
    return points(places, { color, ...marker }, { hoverinfo: "skip", ...more });
  };
  return [
    trace(state.similar, { symbol: "circle-open", size: 9, line: { width: 1.1 } }),
    trace(state.recommended, { symbol: "diamond-open", size: 9, line: { width: 1.1 } }),
    trace(state.session, { size: 8 }, { mode: "lines+markers", line: { color, width: 1.4 } }),
    trace([state.item], { symbol: "circle-open", size: 17, line: { width: 2.2 } }),
  ];
}

function labels(groups) {
  return groups.flatMap((group) => {
    const place = group.isNamed && labelPlace(map, group);
    const text = asText(group.name.length > LONGEST_LABEL ? `${group.name.slice(0, LONGEST_LABEL)}…` : group.name);
    return place ? [{ ...place, text, showarrow: false, yanchor: "bottom", yshift: 3, font: { size: 11 } }] : [];
  });
}

function listen() {
  if (isListening) return;
  isListening = true;
  plot.on("plotly_click", ({ points: [point], event }) => (event.shiftKey ? visit : choose)(point.customdata));
  plot.on("plotly_hover", ({ points: [point] }) => showTip(point));
  plot.on("plotly_unhover", () => (tip.hidden = true));
  plot.on("plotly_afterplot", () => (tip.hidden = true));
}

function showTip({ customdata: id, bbox: { x0: x, y0: y } }) {
  const title = map.titles[map.ids.indexOf(id)];
  tip.replaceChildren(element("span.cut", {}, title || id), title ? element("span.id.faint.cut", {}, id) : "");
  const side = (at, size) => (at > size / 2 ? "calc(-100% - 8px)" : "14px");
  const translate = `${side(x, plot.clientWidth)} ${side(y, plot.clientHeight)}`;
  Object.assign(tip.style, { left: `${x}px`, top: `${y}px`, translate });
  tip.hidden = false;
}

function say(text) {
  Object.assign(cover, { textContent: text, hidden: !text });
}

const update = latest(() => get("page/map"), receive, (error) => map || say(error.message));

picker.onchange = () => {
  wanted = picker.value;
  redraw();
};

say("Drawing the map…");
on("refresh", () => map?.generation !== state.generation && update());
for (const name of ["marks", "session", "theme"]) on(name, redraw);
