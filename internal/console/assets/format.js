// Each formatter shows a dash for a value that does not exist, such as a rate of nothing.
const of = (show) => (value) => (Number.isFinite(value) ? show(value) : "–");
const digits = (options) => new Intl.NumberFormat("en", options).format;
const [whole, compact, three] = [{ maximumFractionDigits: 0 }, { notation: "compact", maximumSignificantDigits: 3 }, { maximumSignificantDigits: 3 }].map(digits);

export const count = of((n) => (n < 10000 ? whole(n) : compact(n)));
export const decimal = of((n) => (n < 10000 ? three(n) : compact(n)));
export const percent = of((share) => `${share > 0.999 && share < 1 ? ">99.9" : share > 0 && share < 0.001 ? "<0.1" : +(share * 100).toFixed(1)}%`);

export const duration = of((ms) => {
  const [size, unit] = [[86400e3, "d"], [3600e3, "h"], [60e3, "min"], [1e3, "s"]].find(([size]) => ms >= size) ?? [1, "ms"];
  return `${three(+(ms / size).toFixed(2))} ${unit}`;
});

export const nanoseconds = (ns) => duration(ns / 1e6);

const dates = (options) => {
  const { format } = new Intl.DateTimeFormat("en", { hourCycle: "h23", ...options });
  return (time) => format(new Date(time));
};

export const day = dates({ month: "short", day: "numeric" });
export const clock = dates({ hour: "2-digit", minute: "2-digit" });
export const minute = dates({ month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
export const moment = dates({ month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit" });

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60e3);
  if (minutes < 1) return "just now";
  return minutes < 60 ? `${minutes} min ago` : minutes < 2880 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`;
}

export const words = (name) => name.replaceAll("_", " ");
export const skillName = (name) => name || "no skill";
