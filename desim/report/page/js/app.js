// Ties the selectors, the tables, the address and the printer to all that the page shows.

const SELECTORS = ["case", "policy", "run"];
const isBusy = () => $("replay").ariaBusy !== "false";
const currentState = () => ({ ...selection, ...player.state });

let selection = {};
let latestRequest = null;
let beforePrinting = null;
let lineCharts = [];
const address = new Address(() => (isBusy() || isPrinting() ? null : currentState()));
const player = new Player(() => address.update());
const siteTable = $("sites") && new SiteTable();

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
    const loading = [loadCase(DATA.cases[wanted.case].payloads), replay && loadRun(replay.payloads)];
    const [parts, run] = await Promise.all(loading);
    if (wanted !== latestRequest) return; // another request overtook this one
    select(wanted, parts, run);
  }
  player.state = { ...state, sortie: findSortie(state.sortie?.name) };
  markPickedRows();
  $("replay").ariaBusy = false;
  finish();
}

function select(wanted, { curves, spreads, area, sites }, run) {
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
    lineCharts = [...addLineCharts($("spreads"), spreads), ...addLineCharts($("curves"), curves)];
    lineCharts.forEach((chart) => chart.draw());
    siteTable?.load(area.places, sites);
  }
  player.load(run, area);
}

function addLineCharts(gallery, data) {
  const charts = data.map((curves) => new Curves(curves));
  const figures = charts.map((chart) => element("figure", {}, chart.canvas));
  fill(gallery, figures);
  return charts;
}

function sortieButtons() {
  return [...document.querySelectorAll("[data-run]:not([hidden]) [data-sortie]")];
}

/** The times of a row's button. What never ended lasts until the end of the run. */
function spellOf({ from, to }) {
  return { from: Number(from), to: Number.isFinite(Number(to)) ? Number(to) : player.run.end_s };
}

function findSortie(name) {
  const button = player.run && sortieButtons().find(({ dataset }) => dataset.sortie === name);
  return button ? { name, node: button.dataset.node, ...spellOf(button.dataset) } : null;
}

function markPickedRows() {
  for (const button of sortieButtons()) {
    button.closest("tr").ariaCurrent = button.dataset.sortie === player.sortie?.name || null;
  }
  for (const row of document.querySelectorAll("tr[data-site]")) {
    row.ariaCurrent = row.dataset.site === player.site || null;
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
  const parts = [...document.querySelectorAll("#sites-panel, #stage, section")];
  const isReached = (part) => part.offsetHeight && part.getBoundingClientRect().top <= top + 120;
  const anchor = parts.findLast(isReached) ?? $("answer");
  const before = anchor.getBoundingClientRect().top;
  return () => anchor.offsetHeight && scrollBy(0, anchor.getBoundingClientRect().top - before);
}

function showSpell(dataset) {
  const { from, to } = spellOf(dataset);
  const changes = { time: from, window: [from - 0.03 * (to - from), 1.06 * (to - from)] };
  const sortie = { sortie: { name: dataset.sortie }, node: dataset.node, view: null, site: null };
  navigate(dataset.sortie ? { ...changes, ...sortie } : changes, () =>
    $("player").scrollIntoView(),
  );
}

function showSite(name) {
  navigate({ site: name }, () => {
    player.map.find(player.area.places.find(({ place }) => place === name));
    $("player").scrollIntoView();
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
  lineCharts.forEach((chart) => chart.draw());
  player.draw();
}

function followClick(event) {
  const target = event.target.closest("[data-select-case], [data-from], [data-site], .jumps a");
  if (!target) return;
  const { dataset, hash } = target;
  event.preventDefault();
  if (hash) navigate({}, () => $(hash.slice(1)).scrollIntoView());
  else if (dataset.selectCase)
    navigate({ case: Number(dataset.selectCase), policy: -1, sortie: null });
  else if (player.run && dataset.from) showSpell(dataset);
  else if (player.run) showSite(dataset.site);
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
    navigate({ ...chosen, sortie: null });
  };
}
for (const bar of [$("selectors"), $("transport")]) {
  const measure = () => document.body.style.setProperty(`--${bar.id}`, `${bar.offsetHeight}px`);
  new ResizeObserver(measure).observe(bar);
}
$("unpick").onclick = () => navigate({ sortie: null, site: null });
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
