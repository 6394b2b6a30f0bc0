// Satellites: their elevation over time, and the dial of the sky.

const COMPASS = { N: [0, 1], E: [1, 0], S: [0, -1], W: [-1, 0] };

/** Azimuth and elevation, in degrees. */
function lookAngles(track, time) {
  const [east, north, up] = positionAt(track, time);
  const degrees = 180 / Math.PI;
  return {
    azimuth: (Math.atan2(east, north) * degrees + 360) % 360,
    elevation: Math.atan2(up, Math.hypot(east, north)) * degrees,
  };
}

const riseOf = (pass) => pass.time_s[0];
const setOf = (pass) => pass.time_s.at(-1);
const isUp = (pass, time) => riseOf(pass) <= time && time <= setOf(pass);
const isAtEdge = (time, run) => time <= 0 || time >= run.end_s - 1e-3;

function cutOffText(rise, set, run) {
  const edges = [rise <= 0 && "start", set > 0 && isAtEdge(set, run) && "end"].filter(Boolean);
  return edges.length && `Cut off by the run's ${edges.join(" and ")}`;
}

class Elevation extends Timeline {
  plotHeight() {
    return 150;
  }

  plot() {
    const { passes, schedule, colour } = this.run;
    const { start, end } = this.player;
    this.y = this.valueAxis(0, 90, { step: 30 });
    this.axisTitle("Elevation (°)");
    const inView = passes.filter((pass) => setOf(pass) > start && riseOf(pass) < end);
    const firstLane = schedule.filter((row) => row.lane === 0);
    const links = groupBy(firstLane, (row) => row.place);
    const alpha = inView.length > 99 ? 0.5 : 1;
    for (const pass of inView) this.line(this.arc(pass, start, end), SKY, { alpha });
    for (const pass of inView) {
      for (const row of links.get(pass.name) ?? []) {
        this.line(this.arc(pass, row.start_s, row.end_s), colour, { width: 3 });
      }
      for (const time of [riseOf(pass), Math.min(setOf(pass), this.run.end_s)]) {
        const isCut = isAtEdge(time, this.run) && start <= time && time <= end + 1e-3;
        if (isCut) this.cross(...this.point(pass, time), 3, INK);
      }
    }
    fill($("elevation-key"), [
      lineKey(`1px solid ${SKY}`, "available"),
      passes.some(({ name }) => links.has(name)) &&
        lineKey(`3px solid ${colour}`, `in use by ${this.run.lanes[0].name}`),
      symbolKey("✕", INK, "cut off by the run's start or end"),
    ]);
  }

  point(pass, time) {
    return [this.x(time), this.y(lookAngles(pass, time).elevation)];
  }

  /** The part of a pass between two moments that is in view. */
  arc(pass, from, to) {
    const first = Math.max(from, riseOf(pass), this.player.start);
    const last = Math.min(to, setOf(pass), this.player.end);
    if (last <= first) return [];
    const steps = Math.ceil((this.x(last) - this.x(first)) / 2);
    return spaced(first, last, steps).map((time) => this.point(pass, time));
  }

  details(time, y) {
    const seen = this.run.passes.filter((pass) => isUp(pass, time));
    const distance = (pass) => Math.abs(this.point(pass, time)[1] - y);
    const [pass] = seen.sort((a, b) => distance(a) - distance(b));
    if (!pass) return [];
    return [
      pass.name,
      `${numberText(lookAngles(pass, time).elevation, 3)}° at ${clockText(time)}`,
      cutOffText(riseOf(pass), setOf(pass), this.run),
      `${seen.length} in view`,
    ];
  }
}

/** North is up, the zenith is the centre and the rim is the horizon. */
class SkyDial extends Plan {
  draw() {
    const { time, links } = this.player;
    const isLarge = !this.run.has_map;
    this.begin(Math.min(this.canvas.clientWidth, 520));
    this.drawRings(isLarge);
    const passes = this.run.passes.filter((pass) => isPrinting() || isUp(pass, time));
    for (const pass of passes) {
      const path = spaced(riseOf(pass), setOf(pass), 40).map((when) => this.point(pass, when));
      this.line(path, SKY, { alpha: passes.length > 12 ? 0.35 : 0.8 });
    }
    const inUse = new Set(links.map((link) => link.place));
    const up = isPrinting() ? [] : passes;
    this.marks = up.map((pass) => this.drawSatellite(pass, inUse.has(pass.name)));
    const named = this.marks.filter((mark) => mark.isUsed || isLarge || up.length < 4);
    this.label(named.sort((a, b) => b.isUsed - a.isUsed));
    fill($("sky-key"), [
      lineKey(`1px solid ${SKY}`, "pass"),
      !isPrinting() && symbolKey("●", BLUE, "in view"),
      !isPrinting() && lineKey(`2px solid ${RED}`, "in use"),
    ]);
  }

  /** The point at an angle from the zenith, towards the east and the north. */
  project(degrees, east, north) {
    const reach = ((this.height / 2 - 15) * degrees) / 90;
    return [this.width / 2 + reach * east, this.height / 2 - reach * north];
  }

  point(pass, time) {
    const { azimuth, elevation } = lookAngles(pass, time);
    const radians = (azimuth * Math.PI) / 180;
    return this.project(90 - Math.max(elevation, 0), Math.sin(radians), Math.cos(radians));
  }

  drawRings(areNamed) {
    const [x, y] = this.project(0, 0, 0);
    for (const elevation of [0, 30, 60]) {
      const [, top] = this.project(90 - elevation, 0, 1);
      this.dot(x, y, y - top, "#f5fafe", elevation ? "#d3dde6" : GREY);
      if (areNamed) this.text(`${elevation}°`, x + 4, top + 9);
    }
    const radius = this.height / 2 - 7;
    for (const [letter, [east, north]] of Object.entries(COMPASS)) {
      this.text(letter, x + east * radius, y - north * radius, { align: "center" });
    }
  }

  drawSatellite(pass, isUsed) {
    const { azimuth, elevation } = lookAngles(pass, this.player.time);
    const point = this.point(pass, this.player.time);
    if (isUsed) this.line([this.project(0, 0, 0), point], RED, { width: 2 });
    this.dot(...point, isUsed ? 6 : 4, isUsed ? RED : BLUE, "white");
    const angles = `Elevation ${elevation.toFixed(0)}°, azimuth ${azimuth.toFixed(0)}°`;
    return {
      name: pass.name,
      point,
      isUsed,
      colour: INK,
      details: () => [angles, isUsed && "In use"],
    };
  }
}
