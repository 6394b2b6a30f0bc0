// The Gantt chart of every node's activities.

const MOST_KEYED_EVENTS = 12;
const PIXELS_PER_INSTANT = 16; // marks that are closer together, on average, would merge

function isDark(colour) {
  const [red, green, blue] = [1, 3, 5].map((i) => parseInt(colour.slice(i, i + 2), 16));
  return 0.3 * red + 0.59 * green + 0.11 * blue < 140;
}

class Gantt extends BarChart {
  load() {
    const { schedule, lanes, colours, outages, events } = this.run;
    const order = [...lanes.keys()].sort((a, b) => !lanes[a].is_added - !lanes[b].is_added);
    this.lanes = [...groupBy(schedule, (row) => row.lane)]
      .sort(([a], [b]) => order.indexOf(a) - order.indexOf(b))
      .map(([, bars]) => bars);
    this.levels = [...groupBy(schedule, (row) => `${row.lane} ${row.level}`).values()];
    const main = lanes.length > 12 ? 14 : lanes.length > 3 ? 18 : 26;
    this.bottom = 8;
    this.layout = [];
    for (const lane of order) {
      const { name, levels, is_shared } = lanes[lane];
      const pitch = is_shared ? clamp(170 / levels, 1.5, 15) : 15;
      const first = is_shared ? pitch : main;
      const top = this.bottom;
      this.bottom += first + (levels - 1) * pitch + 7;
      this.layout[lane] = { name, top, bottom: this.bottom, first, pitch };
    }
    const activities = new Set(schedule.map((row) => row.activity));
    const more = events.length - MOST_KEYED_EVENTS;
    fill($("activities"), [
      ...[...activities].map((name) => patchKey(colours.get(name), name)),
      outages.length && patchKey(HATCH, "unavailable"),
      ...events.slice(0, MOST_KEYED_EVENTS).map(eventKey),
      more > 0 && symbolKey("▾", ALERT, `and ${more} more; point at one to read it`),
    ]);
  }

  plotHeight() {
    return this.bottom - 8;
  }

  band({ lane, level }) {
    const { top, first, pitch } = this.layout[lane];
    if (!level) return { y: top + 4, height: first - 1 };
    return { y: top + 4 + first + (level - 1) * pitch, height: pitch - 1 };
  }

  plot() {
    const room = this.frame.left - 8;
    this.marked = new Set();
    for (const { name, top, bottom } of this.layout) {
      if (name === this.player.pick) this.box(0, top, this.width, bottom - top, GOLD, 0.25);
      this.text(name, room, (top + bottom) / 2, { align: "right", colour: INK, room });
    }
    for (const bars of this.levels) this.drawLevel(bars);
    for (const { name, top, bottom } of this.layout) {
      this.shadeOutages(name, top + 2, bottom - top - 3);
    }
    for (const bar of this.run.schedule) this.name(bar);
  }

  /** Activities that share a column of pixels are stacked in it, each as tall as its share. */
  drawLevel(bars) {
    const { y, height } = this.band(bars[0]);
    const filled = new Float32Array(this.width + 1);
    for (const [activity, doing] of groupBy(bars, (bar) => bar.activity)) {
      const colour = this.run.colours.get(activity);
      const shares = new Float32Array(this.width + 1);
      for (const extent of doing.map((bar) => this.extent(bar)).filter(Boolean)) {
        forEachColumn(extent, (column, share) => (shares[column] += share));
      }
      shares.forEach((share, column) => {
        if (!share) return;
        const top = Math.min(filled[column] + share, 1);
        this.box(column, y + height * (1 - top), 1, height * (top - filled[column]), colour);
        filled[column] = top;
      });
      // What uses energy but takes no time gets a mark above the lane.
      const instants = doing.filter(
        (bar) => bar.energy_j && bar.start_s === bar.end_s && this.extent(bar),
      );
      for (const bar of instants.length * PIXELS_PER_INSTANT <= this.width ? instants : []) {
        this.marked.add(bar);
        this.triangle(this.x(bar.start_s), y - 3, 2, Math.PI / 2, colour);
      }
    }
  }

  /** Where there is room, set a bar apart from the last and write in it what it is. */
  name(bar) {
    const extent = this.extent(bar);
    const { y, height } = this.band(bar);
    if (!extent || extent.width < 26) return;
    if (extent.from > this.frame.left) this.box(extent.from, y, 1, height, "white", 0.8);
    const colour = this.run.colours.get(bar.activity);
    const more = bar.loss_db ? `−${numberText(bar.loss_db)} dB` : bar.place;
    const long = [bar.activity, more].filter(Boolean).join(" · ");
    const short = (bar.level && bar.place) || bar.activity;
    const names = this.run.lanes[bar.lane].is_shared ? [bar.node] : [long, short];
    const name = names.find((words) => this.widthOf(words) < extent.width - 7);
    if (!name || height < 11) return;
    this.box(extent.from + 1, y, this.widthOf(name) + 5, height, colour); // clears any hatching
    const style = { colour: isDark(colour) ? "white" : INK };
    this.text(name, extent.from + 4, y + height / 2 + 0.5, style);
  }

  details(time, y) {
    const lane = this.layout.find(({ top, bottom }) => top <= y && y < bottom);
    const outage = lane && this.outageDetails(lane.name, time);
    const bar = this.barAt(time, y);
    if (bar) return [...this.barDetails(bar), outage];
    return outage ? [lane.name, outage] : [];
  }

  barDetails(bar) {
    const seconds = bar.end_s - bar.start_s;
    const power = seconds && bar.energy_j ? `, at ${numberText(bar.energy_j / seconds, 3)} W` : "";
    const capacity_j = this.player.energyOf(bar.node)?.capacity_j;
    const share = capacity_j ? ` (${percentText(bar.battery_j / capacity_j)})` : "";
    return [
      patchKey(this.run.colours.get(bar.activity), `${bar.node}: ${bar.activity}`),
      bar.place,
      spellText(bar),
      bar.activity === "pass" && cutOffText(bar.start_s, bar.end_s, this.run),
      bar.loss_db && `The link loses ${numberText(bar.loss_db)} dB`,
      bar.energy_j !== null && `Uses ${energyText(bar.energy_j)}${power}`,
      bar.charged_j && `Charges ${energyText(bar.charged_j)}`,
      bar.battery_j !== null && `Leaves ${energyText(bar.battery_j)}${share} in the battery`,
    ];
  }
}
