// What the charts against time share: the player's window, its cursor and the script's events.

const CLOCK_STEPS = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const MOST_EVENT_LINES = 20; // more would hide the chart

/** Subclasses write `plotHeight`, `plot` and `details`. */
class Timeline extends Chart {
  constructor(canvas, player) {
    super(Object.assign(canvas, { tabIndex: 0, role: "application" }));
    this.player = player;
    this.image = element("canvas");
  }

  get run() {
    return this.player.run;
  }

  x(time) {
    const { left, right } = this.frame;
    return left + ((time - this.player.start) / this.player.span) * (right - left);
  }

  timeAt(x) {
    const { left, right } = this.frame;
    return this.player.start + ((x - left) / (right - left)) * this.player.span;
  }

  /** The plot is kept as an image, so that moving the cursor costs next to nothing. */
  draw() {
    this.begin(this.plotHeight() + 30);
    const left = this.width < 520 ? 76 : 124;
    this.frame = { left, right: this.width - 6, top: 8, bottom: this.height - 22 };
    this.timeAxis();
    this.plot();
    this.markEvents();
    Object.assign(this.image, { width: this.canvas.width, height: this.canvas.height });
    this.image.getContext("2d").drawImage(this.canvas, 0, 0);
  }

  drawCursor() {
    const { left, right, top, bottom } = this.frame;
    const x = this.x(this.player.time);
    this.pen.clearRect(0, 0, this.width, this.height);
    this.pen.drawImage(this.image, 0, 0, this.width, this.height);
    if (isPrinting() || x < left - 0.5 || x > right + 0.5) return;
    this.box(x - 1.5, top, 3, bottom - top, "white", 0.7);
    this.box(x - 0.75, top - 4, 1.5, bottom - top + 8, INK);
  }

  timeAxis() {
    const { left, right, top, bottom } = this.frame;
    const { start, end, span } = this.player;
    const least = (span * (span < 10 ? 76 : 60)) / (right - left);
    const hours = 3600 * roundStep(least / 3600);
    const step = least <= 10 ? roundStep(least) : (CLOCK_STEPS.find((s) => s >= least) ?? hours);
    const decimals = Math.max(0, -Math.floor(Math.log10(step)));
    const words = (time) => (step < 60 ? clockText(time, decimals) : minuteText(time));
    const offset = DATA.start_s ?? 0; // so that ticks fall on round times of day
    for (const time of ticks(start + offset, end + offset, step).map((tick) => tick - offset)) {
      const x = this.x(time);
      this.box(Math.round(x), top, 1, bottom - top + 4, FAINT, 0.7);
      if (x < right - 18) this.text(words(time), x, bottom + 13, { align: "center" });
    }
    this.text(HAS_TIME_OF_DAY ? "time" : "h:mm:ss", 0, bottom + 13);
  }

  markEvents() {
    const { start, end } = this.player;
    const events = this.run.events.filter(([time]) => start <= time && time <= end);
    for (const x of events.map(([time]) => this.x(time))) {
      this.triangle(x, 3, 4, Math.PI / 2, ALERT);
      if (events.length > MOST_EVENT_LINES) continue;
      this.segment(x, 0, x, this.frame.bottom, ALERT, { dashes: [4, 3], alpha: 0.8 });
    }
  }

  /** A named line across the chart, such as the reserve. */
  markLevel(y, name) {
    const { left, right } = this.frame;
    this.segment(left, y, right, y, ALERT, { dashes: [7, 3, 2, 3] });
    this.text(name, right - 4, y + 8, { colour: ALERT, align: "right", halo: true });
  }

  /** A series within the window, as points on the canvas. */
  curve(times, values, y) {
    const points = seriesWithin(times, values, this.player.start, this.player.end);
    return points.map(([time, value]) => [this.x(time), y(value)]);
  }

  /** Where a row begins and ends within the frame; null if it is out of view. */
  extent(row) {
    const from = Math.max(this.x(row.start_s), this.frame.left);
    const to = Math.min(this.x(row.end_s), this.frame.right);
    return from <= to ? { from, to, width: to - from } : null;
  }

  shadeOutages(node, y, height) {
    this.hatch ??= hatchPattern(this.pen);
    for (const outage of this.run.outagesOf.get(node) ?? []) {
      const extent = this.extent(outage);
      if (extent) this.box(extent.from, y, extent.width, height, this.hatch);
    }
  }

  outageDetails(node, time) {
    const outage = this.run.outagesOf.get(node)?.find((row) => isDuring(row, time));
    return outage && `Unavailable from ${clockText(outage.start_s)} to ${clockText(outage.end_s)}`;
  }

  describe(x, y) {
    if (x < this.frame.left || x > this.frame.right) return [];
    const event = this.run.events.find(([time]) => Math.abs(this.x(time) - x) < 5);
    return [...this.details(this.timeAt(x), y), event && eventKey(event)];
  }

  press({ key }) {
    if (!ARROWS[key]) return false;
    this.player.nudge(ARROWS[key]);
    readOut(this.details(this.player.time, this.frame.top));
    return true;
  }

  zoom(factor, x) {
    this.player.zoom(factor, this.timeAt(Math.max(x, this.frame.left)));
  }

  /** With the whole run in view there is nothing to pan, so one pointer's drag moves the cursor. */
  pan(dx, _, x) {
    if (this.player.isZoomed) this.player.show(this.timeAt(this.frame.left - dx), this.player.span);
    else if (x !== null) this.player.seek(this.timeAt(x));
  }

  tap(x) {
    if (x >= this.frame.left) this.player.seek(this.timeAt(x));
  }

  reset() {
    this.player.show(0, Infinity);
  }
}

function eventKey([time, happened]) {
  return symbolKey("▾", ALERT, `${minuteText(time)} ${happened.join("; ")}`);
}

function hatchPattern(pen) {
  const tile = new Chart(element("canvas", { width: 6, height: 6 }));
  tile.segment(0, 6, 6, 0, "#b9c1c9");
  return pen.createPattern(tile.canvas, "repeat");
}
