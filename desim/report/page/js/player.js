// One time cursor and one window of time, for the map and every timeline.

const SHORTEST_WINDOW_S = 0.2;
const SPEEDS = [1, 3, 10, 30, 100, 300, 1000, 3000, 10000];
const ON_THE_WAY = ["turn", "fly", "climb", "descend", "queue"]; // their place is a goal, not a link

const isLink = (row) => row.place && !ON_THE_WAY.includes(row.activity);

class Player {
  run = null;
  area = null;
  time = 0;
  start = 0;
  span = Infinity;
  isZoomed = false;
  sortie = null;
  message = null;
  site = null;
  pick = null; // the name of the node that is picked out
  stage = "at_end"; // of a day with towers down
  choices = [];
  series = [];
  profiles = [];

  /** `onchange` is called whenever the moment or the view has changed, `onpick` to pick. */
  constructor(onchange, onpick) {
    this.onchange = onchange;
    this.onpick = onpick;
    this.gantt = new Gantt($("gantt"), this);
    this.charts = [
      new Charge($("charge"), this),
      new Height($("height"), this),
      new Power($("power"), this),
      new Elevation($("elevation"), this),
      this.gantt,
    ];
    this.map = new GroundMap($("map"), this);
    this.sky = new SkyDial($("sky"), this);
    this.briefing = $("briefing-map") && new BriefingMap($("briefing-map"), this);
    this.listen();
  }

  listen() {
    $("speed").append(...SPEEDS.map((speed) => new Option(`${numberText(speed)}×`, speed)));
    $("play").onclick = () => (this.isPlaying ? this.pause() : this.play());
    $("zoom-in").onclick = () => this.zoomToCursor(1 / 4);
    $("zoom-out").onclick = () => this.zoomToCursor(4);
    $("zoom-all").onclick = () => this.show(0, Infinity);
    $("map-in").onclick = () => this.map.zoom(1 / 2);
    $("map-out").onclick = () => this.map.zoom(2);
    $("map-all").onclick = () => this.map.reset();
    $("map-large").onclick = () => {
      this.map.enlarge(!this.map.isLarge);
      this.draw();
      $("player").scrollIntoView();
    };
    for (const menu of document.querySelectorAll(".stage")) {
      menu.onchange = () => this.onpick({ stage: menu.value });
    }
    $("node").onchange = () => this.draw();
    $("cursor").oninput = () => this.seek($("cursor").valueAsNumber);
    $("cursor").onkeydown = (event) => {
      const direction = { ...ARROWS, ArrowDown: -1, ArrowUp: 1 }[event.key];
      if (!direction || event.altKey) return;
      event.preventDefault();
      this.nudge(direction);
    };
    $("clock").onfocus = () => this.pause();
    $("clock").onchange = () => {
      const time = parseClock($("clock").value, this.run.end_s);
      if (time !== undefined) return this.seek(time);
      $("clock").setCustomValidity(
        `Type a time from ${minuteText(0)} to ${minuteText(this.run.end_s)}.`,
      );
      $("clock").reportValidity();
    };
    $("clock").oninput = () => $("clock").setCustomValidity("");
    addEventListener("keydown", (event) => {
      const isTaken = event.defaultPrevented || event.target.matches("#clock, [type=search]");
      if (this.run && !isTaken && zoomOfKey(event)) this.zoomToCursor(zoomOfKey(event));
    });
  }

  /** All that the page's address keeps of the replay. */
  get state() {
    return {
      time: this.time,
      window: this.isZoomed ? [this.start, this.span] : null,
      node: $("node").value,
      view: this.map.view,
      isLarge: this.map.isLarge,
      sortie: this.sortie?.name,
      message: this.message?.message,
      site: this.site,
      pick: this.pick,
      stage: this.stage,
    };
  }

  set state({ time, window, node, view, isLarge, sortie, message, site, pick, stage }) {
    Object.assign(this, { time, site, isZoomed: Boolean(window) });
    this.map.view = view;
    this.map.enlarge(isLarge);
    if (window) [this.start, this.span] = window;
    if (!this.run) return;
    if (this.energyOf(node)) $("node").value = node;
    if (stage in this.area.coverage) this.stage = stage;
    for (const menu of document.querySelectorAll(".stage")) menu.value = this.stage;
    this.sortie = this.run.sorties.find(({ name }) => name === sortie) ?? null;
    const row = this.run.messages?.rows.find((one) => one.message === message);
    this.message = row ? { ...row, hops: this.run.messages.hops.get(message) ?? [] } : null;
    this.pick = this.run.nodes.has(pick) ? pick : null;
    this.addLane(this.pick);
    this.profiles = addLineCharts($("profile"), profileCharts(this));
    this.time = clamp(time, 0, this.run.end_s);
    this.show(...(window ?? [0, Infinity]));
  }

  /** Give a picked node a lane, if it is not among those that always have one. */
  addLane(node) {
    const { run } = this;
    const { lanes, schedule } = Object.assign(run, run.featured);
    const number = run.crowd.lanes.findIndex(({ name }) => name === node);
    if (number >= 0) {
      const bars = rowsOf(run.crowd.bars, (row) => run.crowd.bars.lane[row] === number);
      run.schedule = [...schedule, ...bars.map((bar) => ({ ...bar, lane: lanes.length }))];
      run.lanes = [...lanes, { ...run.crowd.lanes[number], is_added: true }];
    }
    this.gantt.load();
    $("schedule-panel").hidden = !run.schedule.length;
    $("schedule-panel").classList.toggle("comes-first", Boolean(node && !this.message));
  }

  /** Get ready to show another run, or none. Setting `state` then draws it. */
  load(run, area) {
    $("player").hidden = !run;
    $("no-replay").hidden = Boolean(run);
    if (run && !this.run) {
      $("speed").value = SPEEDS.find((speed) => run.end_s / speed < 130) ?? SPEEDS.at(-1);
    }
    this.run = run;
    this.area = area;
    if (!run) return this.pause();

    $("cursor").max = run.end_s;
    $("left-out").textContent = `${run.left_out.join(" ")} The CSV files hold all that was traced.`;
    $("left-out").hidden = !run.left_out.length;
    fill(
      $("node"),
      run.energy.map(({ name }) => new Option(name, name)),
    );
    $("energy-panel").hidden = !run.energy.length;
    $("map-panel").hidden = !run.has_map;
    $("sky-panel").hidden = !run.passes.length;
    $("elevation-panel").hidden = !$("passes") || !run.passes.length;
    $("stage").classList.toggle("sky-only", !run.has_map);
    $("stage").classList.toggle("has-no-view", !run.has_map && !run.passes.length);
    this.choices = run.decisions.map((decisions) => new Choices(decisions, this));
    fill(
      $("decisions"),
      this.choices.map((chart) => chart.panel),
    );
    this.series = run.series.map((series) => new Series(series, this));
    fill(
      $("series"),
      this.series.map((chart) => chart.panel),
    );
    showBackhaul(this.series, run);
    $("now").style.minHeight = "";
    this.map.load();
    this.briefing?.load();
  }

  get end() {
    return this.start + this.span;
  }

  get timelines() {
    return [...this.series, ...this.charts, ...this.choices].filter((chart) => chart.isShown);
  }

  /** The selected node's energy timeline, and its track. */
  get energy() {
    return this.energyOf($("node").value);
  }

  get track() {
    return this.run.nodes.get($("node").value);
  }

  energyOf(node) {
    return this.run.energy.find(({ name }) => name === node);
  }

  hasLane(node) {
    return this.run.lanes.some(({ name }) => name === node);
  }

  show(start, span) {
    this.span = Math.min(Math.max(span, SHORTEST_WINDOW_S), this.run.end_s);
    this.start = clamp(start, 0, this.run.end_s - this.span);
    this.isZoomed = this.span < this.run.end_s;
    this.draw();
  }

  /** Zoom about a moment, which stays where it is on the charts. */
  zoom(factor, time) {
    const span = Math.max(this.span * factor, SHORTEST_WINDOW_S);
    this.show(time - ((time - this.start) * span) / this.span, span);
  }

  zoomToCursor(factor) {
    const span = Math.max(this.span * factor, SHORTEST_WINDOW_S);
    this.show(this.time - span / 2, span);
  }

  /** Move the cursor, and the window with it if it would leave. */
  seek(time) {
    this.time = clamp(time, 0, this.run.end_s);
    if (this.time < this.start) this.show(this.time - 0.9 * this.span, this.span);
    else if (this.time > this.end) this.show(this.time - 0.1 * this.span, this.span);
    else this.drawMoment();
  }

  /** Move the cursor by a step that suits the zoom. */
  nudge(direction) {
    this.seek(this.time + direction * roundStep(this.span / 200));
  }

  play() {
    if (this.time === this.run.end_s) this.seek(0);
    this.isPlaying = true;
    $("play").textContent = "Pause";
    let before = null;
    const advance = (now) => {
      this.seek(this.time + ((now - (before ?? now)) / 1000) * $("speed").value);
      before = now;
      if (this.time === this.run.end_s) this.pause();
      else this.request = requestAnimationFrame(advance);
    };
    this.request = requestAnimationFrame(advance);
  }

  pause() {
    cancelAnimationFrame(this.request);
    this.isPlaying = false;
    $("play").textContent = "Play";
  }

  draw() {
    if (!this.run) return;
    const { energy, track } = this;
    $("window").textContent = `${durationText(this.span)} in view`;
    $("charge").hidden = !energy?.capacity_j;
    $("height").hidden = !track?.ground && !track?.z.some((z) => z !== track.z[0]);
    if (energy) showJoules(energy, this.run.colours);
    this.showPicked();
    for (const chart of [...this.timelines, ...this.profiles]) chart.draw();
    if (this.briefing?.isShown) this.briefing.draw();
    this.drawMoment();
  }

  showPicked() {
    const words = pickedWords(this);
    $("picked").hidden = !words.length;
    fill($("picked-words"), words);
  }

  drawMoment() {
    const { run, time } = this;
    const words = clockText(time, this.span < 200 ? 2 : 0);
    Object.assign($("cursor"), { value: time, ariaValueText: words });
    $("clock").value = words;
    $("clock").setCustomValidity("");
    this.moment = Math.min(time, run.end_s - 1e-3); // at the very end, show how things ended
    this.active = run.schedule.filter((row) => isDuring(row, this.moment));
    this.links = this.active.filter(isLink);
    this.showStatus();
    for (const chart of this.timelines) chart.drawCursor();
    for (const plan of [this.map, this.sky]) if (plan.isShown) plan.draw();
    this.onchange();
  }

  /** A line for each node. The list never shrinks, or the page would shake. */
  showStatus() {
    const list = $("now");
    list.style.minHeight = `${list.offsetHeight}px`;
    const nodes = this.run.lanes.filter((lane) => !lane.is_shared).map((lane) => lane.name);
    const line = (node) => element("li", {}, element("b", {}, node), this.doing(node));
    fill(list, nodes.map(line));
  }

  isOut(node) {
    return this.run.outagesOf.get(node)?.some((outage) => isDuring(outage, this.moment));
  }

  /** A node's state at the cursor, in words. */
  doing(node) {
    const energy = this.energyOf(node);
    const rows = this.active.filter((row) => row.node === node);
    const parts = [
      energy?.capacity_j && chargeText(energy, this.time),
      ...rows.map((row) => (row.place ? `${row.activity} → ${row.place}` : row.activity)),
      this.isOut(node) && "unavailable",
    ];
    return parts.filter(Boolean).join(" · ");
  }
}
