// Reading the embedded data, and looking things up in it.

const DATA = JSON.parse(document.getElementById("data").textContent);

/** One of the page's compressed payloads, with its packed columns turned back into arrays. */
async function unpack(number) {
  const bytes = Uint8Array.from(atob(DATA.payloads[number]), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return expanded(await new Response(stream).json());
}

/** A reviver for JSON.parse would be called for each number, which takes seconds in a large run. */
function expanded(value) {
  if (!isNested(value)) return value;
  if (Array.isArray(value)) return value.some(isNested) ? value.map(expanded) : value;
  if (Array.isArray(value.codes)) return value.codes.map((code) => value.texts[code]);
  if (Array.isArray(value.steps)) {
    let ticks = 0;
    return value.steps.map((step) => (ticks += step) / value.per_s);
  }
  return Object.fromEntries(Object.entries(value).map(([name, part]) => [name, expanded(part)]));
}

const isNested = (value) => value !== null && typeof value === "object";

async function unpackAll(payloads) {
  const entries = Object.entries(payloads).map(async ([name, n]) => [name, await unpack(n)]);
  return Object.fromEntries(await Promise.all(entries));
}

/** What belongs to a case: its `curves`, `spreads`, `latency`, `area` and `sites`. */
async function loadCase(payloads) {
  const parts = await unpackAll(payloads);
  const { area } = parts;
  area.places = rowsOf(area.places);
  area.places.forEach((place, row) => (place.number = row + 1));
  area.placement = new Map(rowsOf(area.placement).map((cell) => [cell.name, cell]));
  area.profiles = groupBy(rowsOf(area.profiles), (row) => row.place);
  for (const raster of [area.relief, ...Object.values(area.coverage)].filter(Boolean)) {
    raster.image = Object.assign(new Image(), { src: raster.image });
    await raster.image.decode();
  }
  for (const [column, values] of Object.entries(parts.sites?.covered ?? {})) {
    area.places.forEach((place, row) => (place[column] = values[row]));
  }
  return parts;
}

/** One traced run, with its tables as rows. */
async function loadRun(payloads) {
  const { about, ...run } = await unpackAll(payloads);
  run.schedule = rowsOf(run.schedule);
  run.outages = rowsOf(run.outages);
  run.outagesOf = groupBy(run.outages, (row) => row.node);
  run.sorties = rowsOf(run.sorties).map((row) => sortieOf(row, about.end_s));
  run.nodes = new Map(run.ground.map((node) => [node.name, node]));
  run.sorties.forEach((sortie) => addLeastClearance(run.nodes.get(sortie.node), sortie));
  run.featured = { lanes: about.lanes, schedule: run.schedule };
  about.users = rowsOf(about.users);
  if (run.messages) {
    run.messages.rows = rowsOf(run.messages.rows);
    run.messages.hops = groupBy(rowsOf(run.messages.hops), (hop) => hop.message);
  }
  for (const decisions of run.decisions) {
    decisions.choices = rowsOf(decisions.choices);
    decisions.totals = rowsOf(decisions.totals);
  }
  if (run.coverage) {
    run.coverage.cells = rowsOf(run.coverage.cells);
    run.coverage.gaps = groupBy(rowsOf(run.coverage.gaps), (gap) => gap.node);
  }
  return { ...run, ...about, colours: new Map(Object.entries(about.colours)) };
}

/** A sortie that never landed lasts until the end of the run. */
function sortieOf(row, end_s) {
  const name = `${row.node} #${row.sortie}`;
  return { ...row, name, from: row.takeoff_s, to: row.landing_s ?? end_s };
}

/** A track knows the ground only at its corners, and a sortie's lowest point may lie between. */
function addLeastClearance(track, { least_clearance_s: time, least_clearance_m }) {
  if (!track || time === null || time > track.time_s.at(-1)) return;
  const [x, y, z] = positionAt(track, time);
  const at = indexAt(track.time_s, time) + 1;
  track.ground ??= track.z.map(() => 0);
  const point = { time_s: time, x, y, z, ground: z - least_clearance_m };
  for (const [column, value] of Object.entries(point)) track[column].splice(at, 0, value);
}

/** The rows of a table that comes by columns: all, or those whose index `isWanted`. */
function rowsOf(columns, isWanted = () => true) {
  const names = Object.keys(columns);
  const indices = [...(columns[names[0]] ?? []).keys()].filter(isWanted);
  return indices.map((i) => Object.fromEntries(names.map((name) => [name, columns[name][i]])));
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const largest = (values, least = -Infinity) => values.reduce((a, b) => Math.max(a, b), least);
const smallest = (values, most = Infinity) => values.reduce((a, b) => Math.min(a, b), most);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const isDuring = (row, time) => row.start_s <= time && time < row.end_s;

/** The edges of `count` even steps. */
function spaced(from, to, count) {
  return Array.from({ length: count + 1 }, (_, i) => from + ((to - from) * i) / count);
}

function groupBy(rows, keyOf) {
  const groups = new Map(rows.map((row) => [keyOf(row), []]));
  for (const row of rows) groups.get(keyOf(row)).push(row);
  return groups;
}

/** The index of the last of the sorted values that is at most `value`, or else 0. */
function indexAt(sorted, value) {
  let low = 0;
  let high = sorted.length;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (sorted[middle] <= value) low = middle;
    else high = middle;
  }
  return low;
}

function interpolate(times, values, time) {
  const i = indexAt(times, time);
  if (i + 1 === times.length || time <= times[i]) return values[i];
  return values[i] + ((values[i + 1] - values[i]) * (time - times[i])) / (times[i + 1] - times[i]);
}

/** Two moments, and all of the sorted times between them. */
function timesWithin(times, from, to) {
  return [from, ...times.slice(indexAt(times, from) + 1, indexAt(times, to) + 1), to];
}

/** The points of a series from one moment to another, each as a time and a value. */
function seriesWithin(times, values, from, to) {
  const first = indexAt(times, from) + 1;
  const last = indexAt(times, to) + 1;
  const between = times.slice(first, last).map((time, i) => [time, values[first + i]]);
  const at = (time) => [time, interpolate(times, values, time)];
  return [at(from), ...between, at(to)];
}

function positionAt(track, time) {
  return [track.x, track.y, track.z].map((values) => interpolate(track.time_s, values, time));
}

/** The height over the ground. */
function heightAt(track, time) {
  const ground = track.ground ? interpolate(track.time_s, track.ground, time) : 0;
  return interpolate(track.time_s, track.z, time) - ground;
}
