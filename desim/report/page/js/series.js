// Values that change in steps, on the time cursor: own series, buffers, coverage and deliveries.

const LINE_COLOURS = [BLUE, RED, GREEN, GOLD, "#cc79a7", "#332288"];

class Series extends Timeline {
  constructor({ name, title, rows }, player) {
    super(element("canvas", { ariaLabel: `${title} over time` }), player);
    this.name = name;
    this.title = title;
    this.lines = [...groupBy(rowsOf(rows), (row) => row.node)].map(([node, own]) => ({
      node,
      times: own.map((row) => row.time_s),
      values: own.map((row) => row.value),
      peak: largest(own.map((row) => row.value ?? -Infinity)),
    }));
    if (this.lines.length > LINE_COLOURS.length) this.lines.sort((a, b) => b.peak - a.peak);
    this.key = element("p", { className: "legend" });
    const heading = element("h3", {}, title);
    this.panel = element("div", { className: "panel series" }, heading, this.canvas, this.key);
  }

  plotHeight() {
    return 100;
  }

  /** Of many nodes, the picked one and those with the highest peaks. */
  chooseLines() {
    const shown = this.lines.slice(0, LINE_COLOURS.length);
    const picked = this.lines.find(({ node }) => node === this.player.pick);
    if (picked && !shown.includes(picked)) shown.splice(-1, 1, picked);
    return shown.map((line, i) => ({ ...line, colour: LINE_COLOURS[i] }));
  }

  plot() {
    const { start, end, pick } = this.player;
    this.shown = this.chooseLines();
    const values = this.shown.flatMap((line) => line.values).filter((value) => value !== null);
    const y = this.valueAxis(smallest(values, 0), 1.05 * largest(values, 0) || 1);
    this.clipped(() => {
      for (const { node, times, values, colour } of this.shown) {
        let steps = [];
        const stretches = [steps];
        for (let i = indexAt(times, start); i < times.length && times[i] <= end; i++) {
          const span = [times[i], times[i + 1] ?? end];
          if (values[i] === null) stretches.push((steps = []));
          else steps.push(...span.map((time) => [this.x(time), y(values[i])]));
        }
        const width = node === pick ? 3 : 1.5;
        for (const points of stretches) this.line(points, colour, { width });
      }
    });
  }

  drawCursor() {
    super.drawCursor();
    const { length } = this.lines;
    const note = `These ${this.shown.length} of ${numberText(length)} peak highest; pick any other below.`;
    fill(this.key, [
      ...this.entries(this.player.time),
      length > this.shown.length && element("span", { className: "hint" }, note),
    ]);
  }

  entries(time) {
    return this.shown.map((line) => {
      const value = valueAt(line, time);
      return patchKey(line.colour, `${line.node}: ${value === null ? "–" : numberText(value)}`);
    });
  }

  details(time) {
    return [`${this.title} at ${clockText(time)}`, ...this.entries(time)];
  }
}

function valueAt({ times, values }, time) {
  return time < times[0] ? null : values[indexAt(times, time)];
}

/** What each node carried for the drones before the first failure, and after it. */
function showBackhaul(series, { failure_s, end_s }) {
  const chart = series.find(({ name }) => name === "backhaul_so_far_mbit");
  $("backhaul").hidden = !chart || failure_s === null;
  if ($("backhaul").hidden) return;
  const cells = (name, before, whole) => [name, numberText(before), numberText(whole - before)];
  const amounts = chart.lines.map((line) => [
    line.node,
    valueAt(line, failure_s),
    valueAt(line, end_s),
  ]);
  const totals = [1, 2].map((column) => sum(amounts.map((amount) => amount[column])));
  const when = minuteText(failure_s);
  const rows = [...amounts, ["All", ...totals]].map((amount) => cells(...amount));
  const hours = [failure_s, end_s - failure_s].map((seconds) => seconds / 3600);
  const hourly = [totals[0], totals[1] - totals[0]].map((mbit, i) =>
    hours[i] ? numberText(mbit / hours[i]) : "–",
  );
  rows.push(["All, per hour", ...hourly]);
  const headings = ["Carried by", `Before the failure at ${when} (Mbit)`, "After it (Mbit)"];
  fill($("backhaul"), [
    element("h3", {}, "The backhaul, before and after"),
    plainTable(headings, rows),
  ]);
}

function plainTable([first, ...headings], rows) {
  const cells = (tag, texts) => texts.map((text) => element(tag, {}, text));
  const head = element(
    "tr",
    {},
    element("th", { className: "text" }, first),
    ...cells("th", headings),
  );
  const body = rows.map(([name, ...rest]) =>
    element("tr", {}, ...cells("th", [name]), ...cells("td", rest)),
  );
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...body));
}
