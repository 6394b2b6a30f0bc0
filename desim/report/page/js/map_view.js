// Which part of the ground the map shows, and how the reader changes that.

const LEAST_SPAN_M = 20;

/** The middle and the size of the box round some points. */
function boundsOf(xs, ys) {
  return {
    x: (smallest(xs) + largest(xs)) / 2,
    y: (smallest(ys) + largest(ys)) / 2,
    width: Math.max(largest(xs) - smallest(xs), 100),
    height: Math.max(largest(ys) - smallest(ys), 100),
  };
}

/** Subclasses keep the bounds of what is `near`, and of `everything`. */
class MapView extends Plan {
  /** The middle and the `span` of the shorter side, in metres; null to fit what there is. */
  view = null;
  isLarge = false;

  enlarge(isLarge) {
    this.isLarge = isLarge;
    $("stage").classList.toggle("is-large", isLarge);
    $("map-large").textContent = isLarge ? "Shrink" : "Enlarge";
  }

  /** The view that holds these bounds, with a margin for names. */
  fitting({ x, y, width, height }) {
    const metresPerPixel = 1.22 * Math.max(width / this.width, height / this.height);
    return { x, y, span: metresPerPixel * Math.min(this.width, this.height) };
  }

  get shown() {
    return this.view ?? this.fitting(this.near);
  }

  project(x, y) {
    const { centre, metresPerPixel } = this;
    return [
      this.width / 2 + (x - centre.x) / metresPerPixel,
      this.height / 2 - (y - centre.y) / metresPerPixel,
    ];
  }

  /** Clear the canvas, size it, and fix the scale. */
  beginView(height) {
    const width = this.canvas.clientWidth;
    const usual = this.isLarge ? innerHeight - 240 : Math.min(innerHeight - 400, width);
    this.begin(height ?? (isPrinting() ? 0.85 * width : Math.max(usual, 320)));
    this.centre = this.shown;
    this.metresPerPixel = this.centre.span / Math.min(this.width, this.height);
  }

  drawScale() {
    const metres = roundStep(50 * this.metresPerPixel);
    const right = 12 + metres / this.metresPerPixel;
    const y = this.height - 14;
    this.segment(12, y, right, y, INK, { width: 3 });
    this.text(distanceText(metres), right + 6, y, { colour: INK, halo: true });
    this.text("N ↑", this.width - 10, 14, { align: "right", colour: INK, halo: true });
  }

  look(view) {
    this.view = view;
    this.draw();
    this.player.onchange();
  }

  /** Show all of these points, each as metres east and north. */
  include(points) {
    if (!points.length || !this.isShown) return;
    const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
    const view = this.fitting(boundsOf(xs, ys));
    this.look({ ...view, span: Math.max(view.span, this.fitting(this.near).span / 8) });
  }

  /** Bring a point into the middle, unless it is well within the view already. */
  find({ x_m, y_m }) {
    if (!this.isShown) return;
    const [x, y] = this.project(x_m, y_m);
    const isCrowded = this.player.area.places.length + this.run.ground.length > MOST_LABELS;
    const span = Math.min(this.shown.span, isCrowded ? this.fitting(this.near).span / 4 : Infinity);
    if (isCrowded || !this.isInside([x - 20, y], 40)) this.look({ x: x_m, y: y_m, span });
  }

  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const { shown } = this;
    const widest = 2 * this.fitting(this.everything).span;
    const span = clamp(shown.span * factor, LEAST_SPAN_M, widest);
    const shift = this.metresPerPixel * (1 - span / shown.span);
    this.look({
      x: shown.x + (x - this.width / 2) * shift,
      y: shown.y - (y - this.height / 2) * shift,
      span,
    });
  }

  pan(dx, dy) {
    const { x, y, span } = this.shown;
    this.look({ x: x - dx * this.metresPerPixel, y: y + dy * this.metresPerPixel, span });
  }

  press(event) {
    const factor = zoomOfKey(event);
    const east = ARROWS[event.key] ?? 0;
    const north = { ArrowUp: 1, ArrowDown: -1 }[event.key] ?? 0;
    if (factor) this.zoom(factor);
    else if (east || north) this.pan(-60 * east, 60 * north);
    return Boolean(factor || east || north);
  }

  reset() {
    this.look(null);
  }
}
