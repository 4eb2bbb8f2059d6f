// The learner's last few minutes.

import { draw } from "./charts.js";
import { byId, element, whole } from "./dom.js";

const SHORTEST_MS = 30_000;
const BASELINE = "#8b94a3";
const percent = (share) => `${(100 * share).toFixed(1)}%`;

function duration(seconds) {
  const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${(seconds / size).toFixed(1)} ${unit}`;
}

const CURVES = [
  {
    field: "throughput", name: "Throughput", colour: "#6573f0", format: whole, ticks: "~s",
    unit: () => "events a second",
    help: "Events that the learner takes in",
  },
  {
    field: "lag", name: "Lag", colour: "#e8a13a", format: whole, ticks: "~s", least: 10,
    unit: () => "records unread",
    help: "Records in Kafka that the learner has not read yet",
  },
  {
    field: "freshness", name: "Freshness", colour: "#2f9fdc", format: duration, ticks: "~r", least: 1,
    unit: () => "since publication",
    help: "The served snapshot's age in seconds. It also grows while no events arrive.",
  },
  {
    field: "loss", name: "Loss", colour: "#d9629b", format: (loss) => loss.toFixed(3), ticks: "~r", floats: true,
    unit: () => "recent mean",
    help: "The recent mean loss of an event",
  },
  {
    field: "hit_rate", name: "Hit rate", colour: "#14a394", format: percent, ticks: ".0%",
    baseline: "trending_hit_rate",
    unit: (sample) => `trending gets ${percent(sample.trending_hit_rate)}`,
    absent: "not measured",
    help: "How often the next item was among 20 predicted before it was learnt. Dashed: the same for trending items.",
  },
];

for (const curve of CURVES) {
  Object.assign(curve, { reading: element("p.reading.cut"), plot: element("div.plot", { ariaHidden: "true" }) });
  const heading = element("h2", { title: curve.help }, curve.name);
  byId("curves").append(element("div.curve.card", { id: curve.field }, heading, curve.reading, curve.plot));
}

export function showCurves(samples) {
  const last = samples.at(-1) ?? {};
  const times = samples.map((sample) => new Date(1000 * sample.at));
  const end = times.at(-1) ?? new Date();
  const span = [new Date(Math.min(times[0] ?? end, end - SHORTEST_MS)), end];
  return Promise.all(
    CURVES.map((curve) => {
      const value = last[curve.field];
      const figure = element("strong", {}, value === undefined ? "–" : curve.format(value));
      const absent = (last.throughput !== undefined && curve.absent) || "not reported";
      curve.reading.replaceChildren(figure, value === undefined ? absent : curve.unit(last));
      return plot(curve, samples, times, span);
    }),
  );
}

function plot(curve, samples, times, span) {
  const trace = (field, line) => {
    const y = samples.map((sample) => sample[field] ?? null);
    const text = y.map((value) => (value === null ? "" : curve.format(value)));
    return { x: times, y, text, mode: "lines", line, hovertemplate: "%{text} at %{x|%H:%M:%S}<extra></extra>" };
  };
  const main = trace(curve.field, { color: curve.colour, width: 1.6 });
  const hasGaps = main.y.slice(main.y.findIndex((value) => value !== null)).includes(null); // a fill would span them
  const traces = [{ ...main, fill: curve.floats || hasGaps ? "none" : "tozeroy", fillcolor: `${curve.colour}20` }];
  if (curve.baseline) traces.push(trace(curve.baseline, { color: BASELINE, width: 1.4, dash: "3px,3px" }));
  const top = Math.max(curve.least ?? 0, ...traces.flatMap((each) => each.y));
  const range = curve.floats ? {} : { range: [-0.03, 1.1].map((share) => share * (top || 1)) };
  const axis = { fixedrange: true, zeroline: false, nticks: 3, visible: main.y.some((value) => value !== null) };
  const isLong = span[1] - span[0] > 120_000;
  const clock = { tickformat: isLong ? "%H:%M" : "%H:%M:%S", nticks: isLong || curve.plot.clientWidth > 240 ? 3 : 2 };
  return draw(curve.plot, traces, {
    margin: { l: 40, r: 14, t: 6, b: 16 },
    dragmode: false,
    hoverdistance: -1,
    xaxis: { ...axis, type: "date", range: span, showgrid: false, tickangle: 0, ...clock },
    yaxis: { ...axis, ...range, tickformat: curve.ticks, ticklabelstandoff: 4 },
  });
}
