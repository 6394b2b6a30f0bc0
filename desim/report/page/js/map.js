// What the map shows at the time cursor.

const ROLE_COLOURS = { mover: BLUE, fixed: INK, user: RED };
const MOST_PATHS = 40;
const RECENT_SHARE = 0.02; // of the run; the stretch that a node has just flown is bold

class GroundMap extends MapView {
  key = $("map-key");

  /** Whether it shows a whole run at once, and so leaves out what holds only at the cursor. */
  get isStill() {
    return isPrinting();
  }

  load() {
    const { ground, decisions } = this.run;
    const { places } = this.player.area;
    const around = (sites) =>
      boundsOf(
        [...ground.flatMap((node) => node.x), ...sites.map((site) => site.x_m)],
        [...ground.flatMap((node) => node.y), ...sites.map((site) => site.y_m)],
      );
    this.near = around(places.filter((place) => place.is_near));
    this.everything = around(places);
    const choices = decisions.flatMap((kind) => kind.choices);
    this.visits = groupBy(choices, (choice) => choice.choice);
  }

  draw() {
    this.beginView();
    const { area, stage, sortie, message } = this.player;
    for (const raster of [area.relief, area.coverage[stage]]) if (raster) this.drawRaster(raster);
    this.drawCoverage();
    this.zones = this.player.area.zones.map((zone) => this.drawZone(zone));
    this.followed.forEach((node) => this.drawPath(node));
    if (sortie)
      this.drawRoute(this.stretch(this.run.nodes.get(sortie.node), sortie.from, sortie.to));
    if (message)
      this.drawRoute(messagePath(message, this.run, area).map((at) => this.project(...at)));
    const places = this.player.area.places.map((place) => this.drawPlace(place));
    const nodes = this.run.ground.map((node) => this.nodeMark(node));
    this.marks = [...nodes, ...places];
    this.drawLinks();
    for (const role of ["fixed", "user", "mover"]) {
      nodes.filter((node) => node.role === role).forEach((node) => this.drawNode(node));
    }
    const hasNumbers = this.nameMarks(nodes, places);
    if (sortie) this.markStops(sortie, places);
    this.drawScale();
    showMapKey(this, hasNumbers);
  }

  /** The moving nodes whose paths are drawn: those with a lane. */
  get followed() {
    const laned = this.run.ground.filter((node) => this.player.hasLane(node.name));
    const moves = ({ x, y }) => x.some((east, i) => east !== x[0] || y[i] !== y[0]);
    return laned.filter(moves).slice(0, MOST_PATHS);
  }

  pathColour(node) {
    return node.is_pilot ? this.run.colour : ROLE_COLOURS[node.role];
  }

  drawRaster({ image, extent_m: [west, east, south, north] }) {
    const [left, top] = this.project(west, north);
    const [right, bottom] = this.project(east, south);
    this.pen.drawImage(image, left, top, right - left, bottom - top);
  }

  drawCoverage() {
    const { cells = [], cell_m, tints } = this.run.coverage ?? {};
    const side = cell_m / this.metresPerPixel;
    for (const { x_m, y_m, share } of cells) {
      const [x, y] = this.project(x_m, y_m);
      this.box(x - side / 2, y - side / 2, side, side, tintAt(tints, share), 0.75);
    }
  }

  drawZone({ name, rings }) {
    const outline = new Path2D();
    for (const ring of rings) {
      outline.moveTo(...this.project(...ring[0]));
      for (const corner of ring) outline.lineTo(...this.project(...corner));
      outline.closePath();
    }
    Object.assign(this.pen, { fillStyle: `${ALERT}30`, strokeStyle: ALERT, lineWidth: 1 });
    this.pen.fill(outline, "evenodd");
    this.pen.stroke(outline);
    return { name, outline };
  }

  stretch(node, from, to) {
    const times = timesWithin(node.time_s, from, to);
    return times.map((time) => this.project(...positionAt(node, time)));
  }

  /** The whole path in grey, what lies behind the node in colour, and the latest stretch in bold. */
  drawPath(node) {
    const { time, sortie } = this.player;
    const colour = this.pathColour(node);
    this.line(this.stretch(node, 0, this.run.end_s), GREY, { alpha: 0.25 });
    if (sortie || this.player.message) return;
    this.line(this.stretch(node, 0, time), colour, { alpha: 0.45, width: 1.2 });
    if (this.isStill) return;
    const since = Math.max(time - RECENT_SHARE * this.run.end_s, 0);
    this.line(this.stretch(node, since, time), colour, { alpha: 0.8, width: 2.6 });
  }

  /** Number a sortie's stops in order, and mark where it is closest to the ground. */
  markStops(sortie, places) {
    const stops = stopsOf(sortie);
    for (const {
      name,
      point: [x, y],
    } of places.filter((place) => stops.includes(place.name))) {
      const numbers = stops.flatMap((stop, i) => (stop === name ? [i + 1] : [])).join(",");
      this.dot(x, y, 6 + this.widthOf(numbers) / 2, INK, "white");
      this.text(numbers, x, y + 0.5, { align: "center", colour: "white" });
    }
    if (sortie.least_clearance_s === null) return;
    const [x, y] = this.project(
      ...positionAt(this.run.nodes.get(sortie.node), sortie.least_clearance_s),
    );
    this.triangle(x, y, 7, Math.PI / 2, ALERT, "white");
  }

  /** The way of the picked sortie or message, with arrows for its direction. */
  drawRoute(points) {
    this.line(points, "white", { width: 6 });
    this.line(points, GOLD, { width: 3.5 });
    let untilArrow = 30;
    points.slice(1).forEach(([x, y], i) => {
      const [dx, dy] = [x - points[i][0], y - points[i][1]];
      untilArrow -= Math.hypot(dx, dy);
      if (untilArrow > 0) return;
      this.triangle(x - dx / 2, y - dy / 2, 6, Math.atan2(dy, dx), GOLD, "#8a5f00");
      untilArrow = 45;
    });
  }

  drawPlace(place) {
    const { area, time, site, sortie, stage } = this.player;
    const least = area.places.length > 300 ? 1.5 : 4;
    const visits = (this.visits.get(place.place) ?? []).filter((one) => one.start_s <= time).length;
    const point = this.project(place.x_m, place.y_m);
    const isPicked = place.place === site;
    const isStop = Boolean(sortie && stopsOf(sortie).includes(place.place));
    const hasService = place[`covered_${stage}`];
    const isLeftOut = !place.reachable || hasService === 0;
    if (isPicked) this.dot(...point, 17, `${GOLD}44`, GOLD, 3);
    const radius = Math.min(Math.sqrt(least ** 2 + 4 * visits), 13);
    if (isLeftOut) this.cross(...point, least, ALERT);
    else if (hasService) this.dot(...point, least, GREEN, "white");
    else if (visits) this.dot(...point, radius, `${SKY}bb`, BLUE);
    else this.dot(...point, least, "white", GREY);
    return {
      name: place.place,
      number: place.number,
      point,
      colour: isLeftOut ? ALERT : "#3d4852",
      urgency: 2 * (isPicked || isStop) + isLeftOut,
      details: () => [
        ...siteDetails(place),
        hasService === undefined
          ? place.reachable && `Visits so far: ${visits}`
          : `${hasService ? "Has" : "No"} service`,
      ],
    };
  }

  nodeMark(node) {
    const { player } = this;
    const isUncovered = this.run.coverage?.gaps
      .get(node.name)
      ?.some((gap) => isDuring(gap, player.moment));
    return {
      name: node.name,
      role: node.role,
      point: this.project(...positionAt(node, player.time)),
      colour: INK,
      isUncovered,
      details: () => [
        player.doing(node.name),
        isUncovered && "Not covered now",
        heightAt(node, player.time) >= 0.5 && heightText(node, player.time),
      ],
    };
  }

  drawLinks() {
    if (this.isStill) return;
    const points = new Map(this.marks.map((mark) => [mark.name, mark.point]));
    for (const link of this.player.links.filter(({ node }) => points.has(node))) {
      const from = points.get(link.node);
      const to = points.get(link.place) ?? from;
      this.line([from, to], RED, { width: 2 });
      // A link to a satellite, or straight down, has no length on the map: a ring stands for it.
      if (Math.hypot(from[0] - to[0], from[1] - to[1]) < 8) this.dot(...from, 11, `${RED}22`, RED);
    }
  }

  drawNode({ name, role, point: [x, y], isUncovered }) {
    const isOut = this.player.isOut(name);
    const colour = isOut ? "white" : ROLE_COLOURS[role];
    const outline = isOut ? GREY : "white";
    if (name === this.player.pick) this.dot(x, y, 17, `${GOLD}44`, GOLD, 3);
    if (isUncovered) this.cross(x, y, 4, INK);
    else if (role === "user")
      this.dot(x, y, this.run.ground.length > 20 ? 3.5 : 5.5, colour, outline);
    else if (role === "mover") this.triangle(x, y, 9, -Math.PI / 2, colour, outline);
    else {
      this.box(x - 6, y - 6, 12, 12, outline);
      this.box(x - 5, y - 5, 10, 10, colour);
    }
  }

  /** A moving node carries its name as a tag, so that the others do not hop about as it passes. */
  nameMarks(nodes, places) {
    const onPath = new Set(this.player.message?.hops.flatMap((hop) => [hop.sender, hop.receiver]));
    const named = nodes.filter(({ name }) => this.player.hasLane(name) || onPath.has(name));
    const inView = places.filter((place) => this.isInside(place.point));
    const sites = inView.filter((place) => inView.length <= MOST_LABELS || place.urgency > 1);
    const still = [...named.filter((node) => node.role === "fixed"), ...sites];
    still.sort((a, b) => (b.urgency ?? 1) - (a.urgency ?? 1));
    const pads = this.run.ground
      .filter((node) => node.is_pilot)
      .map(({ x, y }) => this.project(x[0], y[0]));
    const hasNumbers = this.label(
      still,
      pads.map(([x, y]) => [x - 20, y + 15, 40]),
    );
    const moving = named.filter((node) => node.role !== "fixed");
    const beside = (node) =>
      moving.find(({ point: [x, y] }) => Math.hypot(x - node.point[0], y - node.point[1]) < 12);
    for (const [{ point }, together] of groupBy(moving, beside)) {
      const name =
        together.length > 2
          ? `${together[0].name} +${together.length - 1}`
          : together.map((node) => node.name).join(", ");
      const width = this.widthOf(name) + 6;
      this.box(point[0] - width / 2, point[1] + 8, width, 13, "white", 0.85);
      this.text(name, point[0], point[1] + 15, { align: "center", colour: INK });
    }
    return hasNumbers;
  }

  /** A tap on a site or a node picks it. */
  tap(x, y) {
    const [mark] = this.marksNear(x, y);
    if (mark) this.player.onpick(mark.role ? { pick: mark.name } : { site: mark.name });
  }

  describe(x, y) {
    const marks = super.describe(x, y);
    if (marks.length) return marks;
    const sharpness = this.canvas.width / this.width;
    const isIn = ({ outline }) =>
      this.pen.isPointInPath(outline, sharpness * x, sharpness * y, "evenodd");
    const { cells = [], cell_m } = this.run.coverage ?? {};
    const half = cell_m / this.metresPerPixel / 2;
    const cell = cells.find(({ x_m, y_m }) => {
      const middle = this.project(x_m, y_m);
      return Math.abs(middle[0] - x) <= half && Math.abs(middle[1] - y) <= half;
    });
    return [
      ...this.zones.filter(isIn).map(({ name }) => `No-fly zone: ${name}`),
      cell && `Users here were covered ${percentText(cell.share)} of the time`,
    ];
  }
}

const stopsOf = (sortie) =>
  sortie.route
    .split(" → ")
    .slice(1, -1)
    .map((stop) => stop.replace(/ ×\d+$/, ""));

/** What would reach a site that is missed for this reason, if that is known. */
function remedyFor(reason) {
  return DATA.remedies.find(([words]) => reason.includes(words))?.[1];
}

/** Metres east and north along a message's way: each holder's track while it held it. */
function messagePath({ source, created_s, hops }, { nodes }, { places }) {
  const site = !nodes.has(source) && places.find(({ place }) => place === source);
  const holders = [hops[0]?.sender ?? source, ...hops.map((hop) => hop.receiver)];
  // The tables do not say when a drone collected a site's message, only when it passed it on.
  const arrivals = [site ? hops[0]?.start_s : created_s, ...hops.map((hop) => hop.end_s)];
  const stretches = holders.flatMap((name, i) => {
    const track = nodes.get(name); // satellites are not on the map
    const until = hops[i]?.start_s ?? arrivals[i];
    const times = track ? timesWithin(track.time_s, arrivals[i], until) : [];
    return times.map((time) => positionAt(track, time));
  });
  return site ? [[site.x_m, site.y_m], ...stretches] : stretches;
}

function siteDetails({ number, people, distance_m, reachable, reason }) {
  return [
    `Site ${number}${people === null ? "" : `, with ${numberText(people)} people`}`,
    DATA.has_base && `${distanceText(distance_m)} from the base`,
    !reachable && `Not reachable: ${reason || "out of range"}`,
    !reachable && remedyFor(reason || "out of range"),
  ];
}

/** The colour at a share of the way along evenly spaced tints. */
function tintAt(tints, share) {
  const stops = spaced(0, 1, tints.length - 1);
  const parts = [1, 3, 5].map((i) => tints.map((tint) => parseInt(tint.slice(i, i + 2), 16)));
  return `rgb(${parts.map((values) => interpolate(stops, values, share)).join(" ")})`;
}
