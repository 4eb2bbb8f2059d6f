// The part of the map that is in view. plotly.js sees to dragging and the wheel, and this to buttons and keys.

import { byId } from "./dom.js";

const plot = byId("map");
const ZOOM = 1.6;
const STEP = 0.15;

/** `scale` multiplies the width in view, and `shifts` are shares of it. */
function move(scale, ...shifts) {
  if (!plot.layout) return;
  const ranges = ["xaxis", "yaxis"].map((axis, at) => {
    const [low, high] = plot.layout[axis].range;
    const [middle, half] = [(low + high) / 2 + (shifts[at] ?? 0) * (high - low), (scale * (high - low)) / 2];
    return [`${axis}.range`, [middle - half, middle + half]];
  });
  Plotly.relayout(plot, Object.fromEntries(ranges));
}

const showAll = () => plot.layout && Plotly.relayout(plot, { "xaxis.autorange": true, "yaxis.autorange": true });

/** The axes for a new drawing: the view stays where the user put it. */
export function axes() {
  const kept = (axis) => (axis?.autorange === false ? { range: axis.range, autorange: false } : { autorange: true });
  return Object.fromEntries(["xaxis", "yaxis"].map((name) => [name, { visible: false, ...kept(plot.layout?.[name]) }]));
}

const KEYS = {
  "+": () => move(1 / ZOOM),
  "=": () => move(1 / ZOOM),
  "-": () => move(ZOOM),
  0: showAll,
  ArrowLeft: () => move(1, -STEP, 0),
  ArrowRight: () => move(1, STEP, 0),
  ArrowDown: () => move(1, 0, -STEP),
  ArrowUp: () => move(1, 0, STEP),
};

plot.onkeydown = (event) => {
  if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  KEYS[event.key]();
};
byId("zoom-in").onclick = KEYS["+"];
byId("zoom-out").onclick = KEYS["-"];
byId("zoom-all").onclick = showAll;
