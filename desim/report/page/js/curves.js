// Lines against any quantity but time: learning curves with their bands, and distributions.

const EARLY_STEPS = 9; // their bands can be huge, so they do not set the scale

class Curves extends Chart {
  constructor(curves) {
    const ariaLabel = `${curves.y} against ${curves.x}. The arrow keys read it out.`;
    super(element("canvas", { role: "application", tabIndex: 0, ariaLabel }));
    this.curves = curves;
    this.hasSteps = "high" in curves.lines[0]; // only learning curves have bands
    this.stops = [...new Set(curves.lines.flatMap((line) => line.x))].sort((a, b) => a - b);
    this.stop = null; // the index that the arrow keys have reached
  }

  draw() {
    if (!this.isShown) return;
    const { lines, size } = this.curves;
    this.begin(clamp(this.canvas.clientWidth * 0.55, 240, 360));
    this.frame = { left: 58, right: this.width - 22, top: 28, bottom: this.height - 38 };
    const values = lines
      .flatMap((line) => [...line.mean, ...(line.high ?? []).slice(EARLY_STEPS)])
      .filter((value) => value !== null);
    const y = this.valueAxis(
      smallest(values, this.curves.floor ?? 0),
      1.03 * largest(values, 0) || 1,
      {
        unitSize: size,
      },
    );
    const x = this.bottomAxis();
    this.text(this.curves.y, 0, 9, { colour: INK });

    const points = (line, values) =>
      line.x.flatMap((at, i) =>
        line.mean[i] === null ? [] : [[x(at), y(values[i] ?? line.mean[i])]],
      );
    this.clipped(() => {
      for (const line of this.hasSteps ? lines : []) {
        const band = [...points(line, line.high), ...points(line, line.low).reverse()];
        this.area(band, line.colour, 0.16);
      }
    });
    for (const line of lines) {
      const means = points(line, line.mean);
      this.line(means, line.colour, { width: 2, dashes: line.dashes.map((dash) => 2 * dash) });
      if (this.hasSteps && means.length < 20)
        means.forEach((at) => this.dot(...at, 3, line.colour));
    }
    const { top, bottom } = this.frame;
    if (this.stop !== null) this.box(x(this.stops[this.stop]) - 0.75, top, 1.5, bottom - top, INK);
  }

  /** Draw the horizontal axis, and return its scale. */
  bottomAxis() {
    const { left, right, bottom } = this.frame;
    const ends = this.curves.lines.flatMap((line) => [line.x[0], line.x.at(-1)]);
    const first = smallest(ends);
    const perPixel = (largest(ends) - first || 1) / (right - left);
    const x = (value) => left + (value - first) / perPixel;
    this.valueAt = (pixel) => first + (pixel - left) * perPixel;
    const step = Math.max(roundStep(64 * perPixel), this.hasSteps ? 1 : 0);
    for (const value of ticks(first, this.valueAt(right), step)) {
      this.text(numberText(value), x(value), bottom + 12, { align: "center" });
    }
    this.text(this.curves.x, (left + right) / 2, bottom + 29, { align: "center", colour: INK });
    return x;
  }

  describe(x) {
    if (x < this.frame.left - 4) return [];
    const value = this.valueAt(x);
    const near = this.stops.slice(indexAt(this.stops, value)).slice(0, 2);
    return this.readings(near.sort((a, b) => Math.abs(a - value) - Math.abs(b - value))[0]);
  }

  /** Each line at one of the `stops`, the best first. A line with no point there says so. */
  readings(at) {
    const { lines, size, is_lower_better } = this.curves;
    const readings = lines.map((line) => {
      const i = indexAt(line.x, at);
      const mean = line.mean[i];
      const margin = line.high?.[i] > mean && ` ± ${numberText((line.high[i] - mean) / size, 2)}`;
      const elsewhere = this.hasSteps && line.x[i] !== at;
      const where = `${i + 1 < line.x.length ? "at" : "ended at"} ${numberText(line.x[i], 9)}`;
      const value = mean === null ? "–" : numberText(mean / size);
      const words = `${line.policy}: ${value}${margin || ""}${elsewhere ? ` (${where})` : ""}`;
      return { mean, entry: patchKey(line.colour, words) };
    });
    readings.sort((a, b) => (is_lower_better ? a.mean - b.mean : b.mean - a.mean));
    const heading = `${this.curves.x} ${numberText(at, this.hasSteps ? 9 : 4)}`;
    return [heading, this.curves.y, ...readings.map(({ entry }) => entry)];
  }

  press({ key }) {
    const last = this.stops.length - 1;
    const stride = Math.ceil(last / 20);
    const step = { ...ARROWS, PageDown: stride, PageUp: -stride, Home: -Infinity, End: Infinity }[
      key
    ];
    if (!step) return false;
    this.stop = clamp((this.stop ?? -1) + step, 0, last);
    this.draw();
    readOut(this.readings(this.stops[this.stop]));
    return true;
  }
}
