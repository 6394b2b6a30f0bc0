// What the Gantt chart and the charts of choices share.

/**
 * A chart of bars that the arrow keys step through, left and right within a lane, and up and down.
 * Subclasses also keep `lanes`, each a list of bars in order, and write `band` and `barDetails`.
 */
class BarChart extends Timeline {
  lane = 0;
  picked = null;

  drawCursor() {
    super.drawCursor();
    const extent = this.hasPick && !isPrinting() && this.extent(this.picked);
    if (!extent) return;
    const { y, height } = this.band(this.picked);
    Object.assign(this.pen, { strokeStyle: INK, lineWidth: 2 });
    this.pen.strokeRect(extent.from - 2, y - 1, extent.width + 4, height + 2);
  }

  /** Whether the cursor is still where the last step put it. */
  get hasPick() {
    return (
      this.picked?.start_s === this.player.time && this.lanes[this.lane]?.includes(this.picked)
    );
  }

  press({ key }) {
    const shift = { ArrowUp: -1, ArrowDown: 1 }[key];
    if (!shift && !ARROWS[key] && key !== "Home" && key !== "End") return false;
    this.lane = clamp(this.lane + (shift ?? 0), 0, this.lanes.length - 1);
    const bar = this.barFor(key, this.lanes[this.lane] ?? []);
    if (bar) {
      this.picked = bar;
      this.player.seek(bar.start_s);
      readOut(this.barDetails(bar));
    }
    return true;
  }

  barFor(key, bars) {
    const { time } = this.player;
    if (key === "Home") return bars[0];
    if (key === "End") return bars.at(-1);
    if (!ARROWS[key]) return bars.findLast((bar) => bar.start_s <= time) ?? bars[0];
    if (this.hasPick) return bars[bars.indexOf(this.picked) + ARROWS[key]];
    if (key === "ArrowLeft") return bars.findLast((bar) => bar.start_s < time);
    return bars.find((bar) => bar.start_s >= time);
  }

  /**
   * Of the bars at this height, the one under the pointer or within a few pixels of it.
   * One that takes no time has no width, so near the top of the lane it comes first.
   */
  barAt(time, y) {
    const pixel_s = this.timeAt(1) - this.timeAt(0);
    const distance = (bar) => Math.max(bar.start_s - time, time - bar.end_s, 0) / pixel_s;
    const isInstant = (bar) => bar.start_s === bar.end_s;
    const near = this.lanes.flat().filter((bar) => {
      const band = distance(bar) < 4 && this.band(bar);
      return band && band.y - (isInstant(bar) ? 7 : 1) <= y && y <= band.y + band.height + 1;
    });
    const isMeant = (bar) => isInstant(bar) && (this.marked?.has(bar) || y < this.band(bar).y + 4);
    return near.sort((a, b) => isMeant(b) - isMeant(a) || distance(a) - distance(b))[0];
  }

  tap(x, y) {
    super.tap(x);
    const bar = this.barAt(this.timeAt(x), y);
    if (bar) this.lane = this.lanes.findIndex((bars) => bars.includes(bar));
  }
}

/** Call `add(column, share)` for each column of pixels that an extent covers, in whole or part. */
function forEachColumn({ from, to }, add) {
  for (let column = Math.floor(from); column < to; column++) {
    add(column, Math.min(to, column + 1) - Math.max(from, column));
  }
}
