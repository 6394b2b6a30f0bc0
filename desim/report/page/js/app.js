// Ties the selectors, the tables, the address and the printer to all that the page shows.

const SELECTORS = ["case", "policy", "run"];
const isBusy = () => $("replay").ariaBusy !== "false";
const currentState = () => ({ ...selection, ...player.state });

let selection = {};
let latestRequest = null;
let beforePrinting = null;
let lineCharts = [];
const address = new Address(() => (isBusy() || isPrinting() ? null : currentState()));
const player = new Player(
  () => address.update(),
  (changes) => navigate(changes),
);
const siteTable = $("sites") && new Listing("site", "site");
const nodeTable = new Listing("node", "pick");
const messageTable = new Listing("message", "message");
const NOTHING_PICKED = { sortie: null, message: null, site: null, pick: null };

/** The case, policy and run that a state asks for, with a default for any that the page lacks. */
function selectionOf(state) {
  const number = DATA.cases[state.case] ? state.case : 0;
  const runs = DATA.replays.map((replay) => replay.run);
  return {
    case: number,
    policy: DATA.policies[state.policy] === undefined ? DATA.cases[number].best : state.policy,
    run: runs.includes(state.run) ? state.run : (runs[0] ?? 0),
  };
}

/** Make the page show a state, then call `finish` to scroll and to update the history. */
async function show(state, finish) {
  const wanted = selectionOf(state);
  latestRequest = wanted;
  $("replay").ariaBusy = true;
  const isSame = (one) => SELECTORS.every((name) => one[name] === wanted[name]);
  if (!isSame(selection)) {
    const replay = DATA.replays.find(isSame);
    const loading = [
      loadCase(DATA.cases[wanted.case].payloads),
      replay && loadRun(replay.payloads),
    ];
    const [parts, run] = await Promise.all(loading);
    if (wanted !== latestRequest) return; // another request overtook this one
    select(wanted, parts, run);
  }
  player.state = state;
  markPickedRows();
  $("replay").ariaBusy = false;
  finish();
}

function select(wanted, { curves, spreads, latency, area, sites }, run) {
  const isNewCase = wanted.case !== selection.case;
  selection = wanted;
  for (const name of SELECTORS) $(name).value = wanted[name];
  for (const part of document.querySelectorAll("[data-case]")) {
    const differs = (name) => name in part.dataset && Number(part.dataset[name]) !== wanted[name];
    part.hidden = SELECTORS.some(differs);
  }
  for (const name of document.querySelectorAll(".selected-policy")) {
    name.textContent = DATA.policies[wanted.policy];
  }
  if (isNewCase) {
    const galleries = Object.entries({ spreads, curves, latency });
    lineCharts = galleries.flatMap(([name, data]) => addLineCharts($(name), data));
    $("latency-panel").hidden = !latency.length;
    lineCharts.forEach((chart) => chart.draw());
    siteTable?.load(siteListing(area.places, sites));
  }
  player.load(run, area);
  const isCrowd =
    run &&
    (run.users.length > 1 ||
      run.crowd.lanes.length ||
      player.series.some(({ lines }) => lines.length > LINE_COLOURS.length));
  $("nodes-panel").hidden = !isCrowd;
  $("messages-panel").hidden = !run?.messages;
  if (isCrowd) nodeTable.load(nodeListing(run, player.series));
  if (run) showWorstUsers(run);
  if (run?.messages) {
    messageTable.load(messageListing(run.messages));
    showFates(run.messages);
  }
}

function addLineCharts(gallery, data) {
  const charts = data.map((curves) => new Curves(curves));
  const figures = charts.map((chart) => element("figure", {}, chart.canvas));
  fill(gallery, figures);
  return charts;
}

function isPickedRow({ dataset }) {
  const { state } = player;
  return Object.keys(NOTHING_PICKED).some((field) => dataset[field] === String(state[field]));
}

function markPickedRows() {
  for (const row of document.querySelectorAll(
    "tbody tr:is([data-sortie], [data-site], [data-pick], [data-message])",
  )) {
    row.ariaCurrent = isPickedRow(row) || null;
  }
}

/** Change the state, as a step that Back undoes. */
function navigate(changes, scroll = holdPlace()) {
  address.write();
  show({ ...currentState(), ...changes }, () => {
    scroll();
    address.write("pushState");
  });
}

/** Returns a function that scrolls what is now at the top of the window back to that place. */
function holdPlace() {
  if (!scrollY) return () => {};
  const top = $("selectors").getBoundingClientRect().bottom;
  const parts = [
    ...document.querySelectorAll("#sites-panel, #stage, #nodes-panel, #messages-panel, section"),
  ];
  const isReached = (part) => part.offsetHeight && part.getBoundingClientRect().top <= top + 120;
  const anchor = parts.findLast(isReached) ?? $("answer");
  const before = anchor.getBoundingClientRect().top;
  return () => anchor.offsetHeight && scrollBy(0, anchor.getBoundingClientRect().top - before);
}

/** Change the state, and take the reader and the focus to the replay. `aim` moves the map. */
function goToReplay(changes, aim = () => {}) {
  navigate({ ...NOTHING_PICKED, ...changes }, () => {
    aim();
    $("player").scrollIntoView();
    $("play").focus({ preventScroll: true });
  });
}

const spellOf = (from, to) => ({
  time: from,
  window: [from - 0.03 * (to - from), 1.06 * (to - from)],
});

function showSortie(name) {
  const { node, from, to } = player.run.sorties.find((sortie) => sortie.name === name);
  const track = player.run.nodes.get(node);
  const points = timesWithin(track.time_s, from, to).map((time) => positionAt(track, time));
  goToReplay({ sortie: name, node, ...spellOf(from, to) }, () => player.map.include(points));
}

function showSite(name) {
  const place = player.area.places.find(({ place }) => place === name);
  if (place) goToReplay({ site: name }, () => player.map.find(place));
}

function showNode(name) {
  const track = player.run.nodes.get(name);
  const [x_m, y_m] = track ? positionAt(track, player.time) : [];
  goToReplay({ pick: name, node: name }, () => track && player.map.find({ x_m, y_m }));
}

function showMessage(number) {
  const { source, created_s } = player.run.messages.rows.find((row) => row.message === number);
  goToReplay({ message: number, pick: source, time: created_s, window: null }, () =>
    player.map.include(messagePath(player.message, player.run, player.area)),
  );
}

function jumpTo(section) {
  navigate({}, () => {
    section.scrollIntoView();
    Object.assign(section, { tabIndex: -1 }).focus({ preventScroll: true });
  });
}

function openAddress() {
  const top = history.state?.scrollY;
  const section = $(location.hash.slice(1));
  show(address.read(), () => {
    if (top !== undefined) scrollTo(0, top);
    else section?.scrollIntoView();
  });
}

function redraw() {
  $("now").style.minHeight = "";
  lineCharts.forEach((chart) => chart.draw());
  player.draw();
}

/** A page that is opened from disk may not save another file, so it saves its own copy. */
async function savePlan(event, link) {
  event.preventDefault();
  const path = decodeURIComponent(link.getAttribute("href"));
  const text = (await unpack(DATA.plans))[path];
  const blob = text && new Blob([text], { type: "application/octet-stream" });
  const href = blob ? URL.createObjectURL(blob) : link.href;
  element("a", { href, download: path.split("/").at(-1) }).click();
}

function followClick(event) {
  const kinds = ["select-case", "from", ...Object.keys(NOTHING_PICKED)];
  const target = event.target.closest(`a, ${kinds.map((kind) => `[data-${kind}]`)}`);
  if (target?.matches("a[href^='#']")) {
    event.preventDefault();
    return jumpTo($(target.hash.slice(1)));
  }
  if (target?.matches("a[download]")) return savePlan(event, target);
  const { selectCase, from, to, sortie, site, pick, message } = target?.dataset ?? {};
  if (selectCase) navigate({ case: Number(selectCase), policy: -1, sortie: null, message: null });
  else if (!player.run) return;
  else if (from) goToReplay(spellOf(Number(from), Number(to)));
  else if (sortie) showSortie(sortie);
  else if (site) showSite(site);
  else if (pick) showNode(pick);
  else if (message) showMessage(Number(message));
}

/** Paper gets the whole run and the whole map, drawn at its own width. */
function startPrinting() {
  const closed = [...document.querySelectorAll("details:not([open])")];
  beforePrinting ??= { state: player.state, scrollY, closed };
  for (const details of closed) details.open = true;
  document.body.classList.add("printing");
  player.pause();
  player.state = { ...player.state, time: player.run?.end_s ?? 0, window: null, view: null };
  lineCharts.forEach((chart) => chart.draw());
  siteTable?.draw();
}

function stopPrinting() {
  document.body.classList.remove("printing");
  player.state = beforePrinting.state;
  for (const details of beforePrinting.closed) details.open = false;
  lineCharts.forEach((chart) => chart.draw());
  siteTable?.draw();
  scrollTo(0, beforePrinting.scrollY);
  beforePrinting = null;
}

for (const name of SELECTORS) {
  $(name).onchange = () => {
    const chosen = Object.fromEntries(SELECTORS.map((one) => [one, Number($(one).value)]));
    navigate({ ...chosen, sortie: null, message: null });
  };
}
for (const bar of [$("selectors"), $("transport")]) {
  const measure = () =>
    document.documentElement.style.setProperty(`--${bar.id}`, `${bar.offsetHeight}px`);
  new ResizeObserver(measure).observe(bar);
}
$("unpick").onclick = () => navigate(NOTHING_PICKED, () => $("play").focus());
$("print")?.addEventListener("click", () => print());
document.addEventListener("click", followClick);
addEventListener("scroll", (event) => {
  if (Number($("tooltip").dataset.scrollY) !== scrollY) showTooltip(event);
  address.update();
});
addEventListener("resize", redraw);
addEventListener("popstate", openAddress);
addEventListener("beforeprint", startPrinting);
addEventListener("afterprint", stopPrinting);
openAddress();
