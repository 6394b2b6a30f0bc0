// What was chosen when, by one kind of agent: a row for each option.

const FAINTEST = 0.2; // so that a single choice among many can still be seen
const MOST_KEYED_OPTIONS = 10;

class Choices extends BarChart {
  constructor(decisions, player) {
    const ariaLabel = `${decisions.title}. The arrow keys step through the choices.`;
    super(element("canvas", { className: "choices", ariaLabel }), player);
    this.decisions = decisions;
    this.lanes = [...groupBy(decisions.choices, (choice) => choice.node).values()];
    const count = decisions.options.length;
    this.isNamed = count <= 40;
    this.pitch = this.isNamed ? (count > 12 ? 13 : 18) : 240 / count;
    if (decisions.has_traffic && count <= 12) this.pitch = 26;
    this.key = element("p", { className: "legend" });
    const heading = element("h3", {}, decisions.title);
    this.panel = element("div", { className: "panel" }, heading, this.canvas, this.key);
  }

  plotHeight() {
    return Math.max(this.decisions.options.length * this.pitch, 18);
  }

  band({ row }) {
    const y = this.frame.top + row * this.pitch;
    return { y: this.isNamed ? y + 2 : y, height: Math.max(this.pitch - 4, 3) };
  }

  plot() {
    const { options, choices, has_traffic } = this.decisions;
    this.hasNumbers = false;
    if (this.isNamed) options.forEach((name, row) => this.nameRow(name, row));
    else this.axisTitle(`${options.length} options, in order of first pick`, this.frame.left - 14);

    const picked = options.indexOf(this.player.site);
    if (picked >= 0) {
      const { y, height } = this.band({ row: picked });
      this.box(0, y - 2, this.width, height + 4, GOLD, 0.3);
    }

    const rows = [...groupBy(choices, (choice) => choice.row).values()].map((chosen) => ({
      ...this.band(chosen[0]),
      ...this.byColumn(chosen),
    }));
    const peak_mbps = largest(
      rows.map((row) => largest(row.mbps)),
      0,
    );
    for (const { y, height, shares, mbps } of rows) {
      shares.forEach((share, column) => {
        if (!share) return;
        const strength = FAINTEST + (1 - FAINTEST) * Math.min(share / this.lanes.length, 1);
        this.box(column, y, 1, height, this.run.colour, has_traffic ? strength / 4 : strength);
        const tall = mbps[column] && (height * mbps[column]) / peak_mbps;
        this.box(column, y + height - tall, 1, tall, this.run.colour);
      });
    }
    this.showKey(peak_mbps);
  }

  nameRow(name, row) {
    const { left, right } = this.frame;
    const { y, height } = this.band({ row });
    const site = this.player.area.places.find(({ place }) => place === name);
    const words = site && this.widthOf(name) > left - 8 ? `${site.number} ${name}` : name;
    this.hasNumbers ||= words !== name;
    this.text(words, left - 8, y + height / 2, { align: "right", colour: INK, room: left - 8 });
    this.box(left, Math.round(y + height / 2), right - left, 1, FAINT, 0.7);
    this.shadeOutages(name, y - 1, height + 2);
  }

  /** For each column of pixels, the share of its time that these choices hold, and their traffic. */
  byColumn(choices) {
    const shares = new Float32Array(this.width + 1);
    const mbps = new Float32Array(this.width + 1);
    for (const choice of choices) {
      const extent = this.extent(choice);
      if (!extent) continue;
      const rate_mbps = (choice.carried_mbit ?? 0) / (choice.end_s - choice.start_s || Infinity);
      forEachColumn(extent, (column, share) => {
        shares[column] += share;
        mbps[column] += share * rate_mbps;
      });
    }
    return { shares, mbps };
  }

  showKey(peak_mbps) {
    const { totals, has_traffic, choosers } = this.decisions;
    const { colour } = this.run;
    const amounts = totals.slice(0, MOST_KEYED_OPTIONS).map(({ option, share, carried_mbit }) => {
      const carried = has_traffic ? ` of the time, ${numberText(carried_mbit)} Mbit` : "";
      return element(
        "span",
        {},
        element("b", {}, `${option}:`),
        ` ${percentText(share)}${carried}`,
      );
    });
    fill(this.key, [
      has_traffic && patchKey(`${colour}40`, "chosen"),
      has_traffic && patchKey(colour, `carried (a full row is ${numberText(peak_mbps, 2)} Mbit/s)`),
      !has_traffic && patchKey(colour, "chosen (paler: part of the time, or by some nodes)"),
      this.hasNumbers && symbolKey("12", GREY, "a site's number in the table"),
      choosers > this.lanes.length &&
        element(
          "span",
          {},
          `${this.lanes.length} nodes are drawn. Shares of all ${numberText(choosers)}:`,
        ),
      ...(totals.length <= MOST_KEYED_OPTIONS || has_traffic || choosers > 1 ? amounts : []),
    ]);
  }

  details(time, y) {
    const choice = this.barAt(time, y);
    if (choice) return this.barDetails(choice);
    const name = this.decisions.options[Math.floor((y - this.frame.top) / this.pitch)];
    return [name, this.outageDetails(name, time)];
  }

  barDetails(choice) {
    const values = Object.entries(this.decisions.labels).map(([column, label]) => {
      const value = choice[column] ?? "";
      return value !== "" && `${label}: ${typeof value === "number" ? numberText(value) : value}`;
    });
    return [`${choice.node} chose ${choice.choice}`, spellText(choice), ...values];
  }
}
