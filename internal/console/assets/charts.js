import { card, h } from "./dom.js";
import { clock, count, day, minute, percent } from "./format.js";
import { group, groups } from "./metrics.js";
import { seconds } from "./place.js";

export const palette = ["blue", "teal", "violet", "amber", "pink", "cyan", "lime", "grey"];

const variable = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** Gives a page's steps of time so far, each with its group of figures. */
export function timeline(page, series) {
  const step = page.step_ns / 1e6;
  const byTime = groups(series, (f) => Date.parse(f.time));
  const times = [];
  for (let time = Date.parse(page.from); time < Math.min(Date.parse(page.to), Date.now() + 1); time += step) times.push(time);
  return { step, times, groups: times.map((time) => byTime.get(time) ?? group([])) };
}

/**
 * Makes a card with a chart over a timeline. Each of its lines is [label, colour, value(group, index)]. A click opens the
 * turns of that step of time, with the filter.
 */
export function chart(place, steps, { title, note, show, lines, bars, filter }) {
  const { step, times } = steps;
  const canvas = h("canvas", { role: "img", "aria-label": `${title} over time` });
  const datasets = lines.map(([label, color, value]) => {
    const data = steps.groups.map(value).map((n) => (Number.isFinite(n) ? n : null));
    const alone = ({ dataIndex: i }) => ((data[i - 1] ?? null) === null && (data[i + 1] ?? null) === null ? 2.5 : 0);
    return { label, data, backgroundColor: variable(color), borderColor: variable(color), borderWidth: bars ? 0 : 2, pointRadius: alone, clip: 4, maxBarThickness: 28 };
  });
  // Where the axis names days, each name stands at its day's first step.
  const tick = (_, i) => (step < 3 * 3600e3 && times.length * step < 2 * 86400e3 ? clock(times[i]) : day(times[i]) === day(times[i] - step) ? null : day(times[i]));
  const config = {
    type: bars ? "bar" : "line",
    data: { labels: times.map(String), datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      color: variable("muted"),
      interaction: { mode: "index", intersect: false },
      elements: { line: { cubicInterpolationMode: "monotone" } },
      onClick: (event, [point], drawn) => {
        if (!point || event.y > drawn.chartArea.bottom) return;
        place.go("turns", { from: seconds(times[point.index]), to: seconds(times[point.index] + step), ...filter });
      },
      scales: {
        x: { stacked: bars, grid: { display: false }, border: { color: variable("line") }, ticks: { color: variable("muted"), callback: tick, maxRotation: 0, maxTicksLimit: 7, autoSkipPadding: 16 } },
        y: {
          stacked: bars,
          beginAtZero: bars || show !== percent || datasets.every(({ data }) => data.every((n) => !n || n < 0.5)),
          max: show === percent && datasets.some(({ data }) => data.some((n) => n > 0.95)) ? 1 : undefined,
          grid: { color: variable("line") },
          border: { display: false },
          ticks: { color: variable("muted"), maxTicksLimit: 5, precision: show === count ? 0 : undefined, callback: (n) => show(n) },
        },
      },
      plugins: {
        legend: { display: lines.length > 1, position: "bottom", labels: { usePointStyle: true, pointStyle: "circle", boxHeight: 6, boxWidth: 6 } },
        tooltip: {
          callbacks: {
            title: ([point]) => (step >= 86400e3 ? day : minute)(times[point.dataIndex]),
            label: (point) => ` ${point.dataset.label}: ${show(point.raw)}`,
          },
        },
      },
    },
  };
  // Drawn before it has its size, a chart would be laid out twice.
  place.whenShown(() => {
    const drawn = new Chart(canvas, config);
    place.signal.addEventListener("abort", () => drawn.destroy());
  });
  return card(title, note, h(".chart", canvas));
}

export const outcomes = [
  ["answered", "blue", (g) => g.turn.good],
  ["handed off", "amber", (g) => g.turn.handoffs],
  ["failed", "red", (g) => g.turn.errors],
];

export const percentiles = (spread) => [["p50", "teal"], ["p95", "blue"], ["p99", "violet"]].map(([name, color], i) => [name, color, (g) => g.turn[spread][i]]);
