// plotly.js. It is large, so the rest of the page does not wait for it.

import { element } from "./dom.js";

const loading = new Promise((onload, fail) => {
  const onerror = () => fail(new Error("The chart library could not be loaded. Reload the page to try again."));
  document.head.append(element("script", { src: "static/plotly.js", onload, onerror }));
});

const CLEAR = "rgba(0,0,0,0)";
const resizing = new ResizeObserver((entries) => {
  for (const { target } of entries) if (target.offsetWidth) Plotly.Plots.resize(target);
});

export async function draw(plot, traces, layout, config = {}) {
  await loading;
  const plain = { paper_bgcolor: CLEAR, plot_bgcolor: CLEAR, showlegend: false, font: { size: 10 } };
  await Plotly.react(plot, traces, { ...plain, ...layout }, { displayModeBar: false, showTips: false, ...config });
  resizing.observe(plot);
}

/** plotly.js reads tags and entities in any text that it is given. */
export const asText = (text) => text.replace(/[&<>$]/g, (character) => `&#${character.charCodeAt(0)};`);
