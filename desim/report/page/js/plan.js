// What the map and the sky dial share.

const MOST_LABELS = 150;

/** A view from above, with `marks` that answer the pointer: a `name`, a `point` and `details`. */
class Plan extends Chart {
  marks = [];

  constructor(canvas, player) {
    super(canvas);
    this.player = player;
  }

  get run() {
    return this.player.run;
  }

  isInside([x, y], width = 0) {
    return x >= 0 && x + width <= this.width && y > 6 && y < this.height - 6;
  }

  /**
   * Name the marks in order, wherever a name covers no mark and no earlier name. One that finds
   * no room gives way to the mark's `number`, if it has one. Returns whether any did.
   */
  label(marks, reserved = []) {
    const inView = marks.filter((mark) => this.isInside(mark.point));
    const taken = inView.length > MOST_LABELS ? [] : inView.map(({ point }) => [...point, 0]);
    taken.push(...reserved);
    const write = (words, { point, colour }) => {
      const spot = this.freeSpot(point, this.widthOf(words), taken);
      if (spot) this.text(words, ...spot, { colour, halo: true });
      return spot;
    };
    const unnamed = inView.slice(0, MOST_LABELS).filter((mark) => !write(mark.name, mark));
    return unnamed.filter((mark) => mark.number && write(String(mark.number), mark)).length > 0;
  }

  /** Find a place for a label beside a point, and add it to those that are taken. */
  freeSpot([x, y], width, taken) {
    const centred = clamp(x - width / 2, 2, this.width - width - 2);
    const spots = [
      [centred, y - 14],
      [centred, y + 14],
      [x + 9, y],
      [x - width - 9, y],
    ];
    const isClear = ([left, middle]) =>
      taken.every(
        ([otherLeft, otherMiddle, otherWidth]) =>
          left > otherLeft + otherWidth + 4 ||
          otherLeft > left + width + 4 ||
          Math.abs(middle - otherMiddle) > 11,
      );
    const spot = spots.find((one) => this.isInside(one, width) && isClear(one));
    if (spot) taken.push([...spot, width]);
    return spot;
  }

  marksNear(x, y) {
    const distance = ({ point }) => Math.hypot(point[0] - x, point[1] - y);
    const near = this.marks.filter((mark) => distance(mark) < 12);
    return near.sort((a, b) => !a.number - !b.number || distance(a) - distance(b)); // sites first
  }

  describe(x, y) {
    return this.marksNear(x, y)
      .slice(0, 3)
      .flatMap((mark) => [element("b", {}, mark.name), ...mark.details()]);
  }
}
