// The briefing's map, and the ground between a picked site and its cell.

/** The whole day at a glance. A tap on a site finds it in the replay. */
class BriefingMap extends GroundMap {
  key = $("briefing-key");

  constructor(canvas, player) {
    const ended = { sortie: null, message: null, site: null, pick: null, links: [] };
    const isOut = function (node) {
      return !this.area.placement.has(node) && player.isOut.call(this, node);
    };
    super(canvas, Object.assign(Object.create(player), ended, { isOut }));
    this.zoom = this.pan = this.press = undefined; // gestures are left to the page
    listenForGestures(canvas, this);
    canvas.onwheel = null;
  }

  get isStill() {
    return true;
  }

  beginView() {
    const { run, stage, area } = this.player;
    // With towers down, the nodes are as they are at the chosen stage.
    const moment = stage in area.coverage && stage !== "at_end" ? 0 : run.end_s - 1e-3;
    Object.assign(this.player, { time: run.end_s, moment });
    if (stage === "before") this.player.moment = -1;
    super.beginView(clamp(0.8 * this.canvas.clientWidth, 280, 470));
  }

  /** Cells that come later are not there yet. */
  drawNode(mark) {
    if (!this.isAbsent(mark)) super.drawNode(mark);
  }

  nameMarks(nodes, places) {
    const named = this.player.stage in this.player.area.coverage ? nodes : [];
    return super.nameMarks(
      named.filter((mark) => !this.isAbsent(mark)),
      places,
    );
  }

  /** A second drone that takes turns at a spot is left out too. */
  isAbsent({ name, role }) {
    const { area, stage } = this.player;
    if (area.placement.has(name)) return stage === "before" || stage === "after";
    return stage in area.coverage && role === "mover";
  }

  /** A new cell is drawn at its spot, wherever it is at the moment. */
  nodeMark(node) {
    const mark = { ...super.nodeMark(node), details: () => [] };
    const spot = this.player.area.placement.get(node.name);
    return spot ? { ...mark, point: this.project(spot.x_m, spot.y_m) } : mark;
  }

  tap(x, y) {
    const [mark] = this.marksNear(x, y);
    if (mark && !mark.role) showSite(mark.name);
  }
}

/** A chart of the profile of the picked site, if it has one. */
function profileCharts({ area, site }) {
  const rows = area?.profiles.get(site);
  if (!rows) return [];
  const x = rows.map((row) => row.distance_m);
  const line = (policy, column, colour, dashes) => ({
    policy,
    colour,
    dashes,
    x,
    mean: rows.map((row) => row[column]),
  });
  const lines = [
    line("line of sight", "ray_m", BLUE, [3, 2]),
    line("ground", "ground_m", "#8c510a", []),
  ];
  const floor = smallest(lines.flatMap(({ mean }) => mean).filter((value) => value !== null));
  const y = "Line of sight (dashed) and ground, in m above the sea";
  return [{ x: `Metres from ${site} towards ${rows[0].cell}`, y, size: 1, lines, floor }];
}
