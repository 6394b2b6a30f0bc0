// How numbers and times are written and read.

function numberText(value, digits = 4) {
  const isWhole = Math.abs(value) >= 10 ** digits;
  const options = isWhole ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return (value + 0).toLocaleString("en", options).replace("-", "−");
}

const percentText = (share, decimals = 0) => `${(100 * share).toFixed(decimals)} %`;

/** An amount in the largest of the units whose least value it reaches. */
function amountText(value, digits, units) {
  const [, size, unit] = units.find(([least]) => Math.abs(value) >= least);
  return `${numberText(value / size, digits)} ${unit}`;
}

// prettier-ignore
const UNITS = {
  energy: [[1e6, 1e6, "MJ"], [1e3, 1e3, "kJ"], [0, 1, "J"]],
  distance: [[1e3, 1e3, "km"], [0, 1, "m"]],
};
const energyText = (joules, digits = 4) => amountText(joules, digits, UNITS.energy);
const distanceText = (metres) => amountText(metres, 3, UNITS.distance);

/** A length of time, as in 45 s, 12 min or 3 h 53 min. Minutes are rounded up. */
function durationText(seconds) {
  if (seconds < 180) return `${numberText(seconds, 3)} s`;
  const minutes = Math.ceil(Math.round(seconds) / 60);
  const parts = [
    minutes >= 60 && `${Math.floor(minutes / 60)} h`,
    minutes % 60 && `${minutes % 60} min`,
  ];
  return parts.filter(Boolean).join(" ");
}

const DAY_S = 86400;
const HAS_TIME_OF_DAY = DATA.start_s !== null;

/** A moment, with `decimals` of a second: the time of day, or else h:mm:ss from the start. */
function clockText(time, decimals = 0) {
  if (time < 0 && !HAS_TIME_OF_DAY) return `−${clockText(-time, decimals)}`; // before the start
  const sinceMidnight = (((time + DATA.start_s) % DAY_S) + DAY_S) % DAY_S;
  const rounded = Number((HAS_TIME_OF_DAY ? sinceMidnight : time).toFixed(decimals));
  const minutes = Math.floor(rounded / 60);
  const seconds = (rounded - 60 * minutes).toFixed(decimals).replace(/^\d\b/, "0$&");
  const two = (number) => String(number).padStart(2, "0");
  const hours = Math.floor(minutes / 60);
  return `${HAS_TIME_OF_DAY ? two(hours % 24) : hours}:${two(minutes % 60)}:${seconds}`;
}

/** The same, but a time of day goes without its seconds. */
const minuteText = (time) => (HAS_TIME_OF_DAY ? clockText(time, 3).slice(0, 5) : clockText(time));

/** The moment that a reader has typed; undefined unless it is one within the run. */
function parseClock(text, end_s) {
  const plain = text.normalize("NFKC").trim();
  if (!/^\d+(:[0-5]?\d){0,2}(\.\d+)?$/.test(plain)) return undefined;
  const parts = plain.split(":").map(Number);
  const read = (...sizes) => sum(parts.map((part, i) => part * sizes[i]));
  const asHours = read(3600, 60, 1);
  const readings = HAS_TIME_OF_DAY
    ? [parts.length > 1 && parts[0] < 24 ? (asHours - DATA.start_s + DAY_S) % DAY_S : NaN]
    : [[parts[0]], [asHours, read(60, 1)], [asHours]][parts.length - 1];
  return readings.find((time) => time < end_s + 1);
}

/** Text as a search compares it: without case, accents or differences of width. */
const searchable = (text) =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .normalize("NFC")
    .toLowerCase();

/** When a row starts and ends, and how long it lasts. */
function spellText({ start_s, end_s }) {
  const seconds = end_s - start_s;
  const decimals = seconds < 60 && (seconds % 1 || start_s % 1) ? 2 : 0;
  const from = clockText(start_s, decimals);
  if (!seconds) return `At ${from}, in an instant`;
  return `${from} to ${clockText(end_s, decimals)} (${durationText(seconds)})`;
}
