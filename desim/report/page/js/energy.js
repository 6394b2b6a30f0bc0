// The selected node over time: its charge, its height, its power, and where the joules went.

function chargeText(energy, time) {
  return percentText(interpolate(energy.time_s, energy.battery_j, time) / energy.capacity_j);
}

class Charge extends Timeline {
  plotHeight() {
    return 110;
  }

  plot() {
    const { time_s, battery_j, capacity_j, reserve_j } = this.player.energy;
    const { left, right, bottom } = this.frame;
    const words = (joules) => percentText(joules / capacity_j);
    const y = this.valueAxis(0, 1.04 * capacity_j, { step: capacity_j / 4, words });
    this.axisTitle(`Charge, of ${energyText(capacity_j, 3)}`);
    const curve = this.curve(time_s, battery_j, y);
    this.area([...curve, [right, bottom], [left, bottom]], BLUE, 0.08);
    this.line(curve, INK, { width: 1.8 });
    if (reserve_j) this.markLevel(y(reserve_j), "reserve");
  }

  details(time) {
    const { energy } = this.player;
    const joules = interpolate(energy.time_s, energy.battery_j, time);
    return [
      `${energy.name} at ${clockText(time)}`,
      `${energyText(joules)}, ${chargeText(energy, time)} of a full battery`,
    ];
  }
}

class Height extends Timeline {
  plotHeight() {
    return 100;
  }

  plot() {
    const { track } = this.player;
    const { left, right } = this.frame;
    const heights = track.z.map((z, i) => z - (track.ground?.[i] ?? 0));
    const limits = Object.entries(track.is_pilot ? this.run.heights_m : {}).filter(([, m]) => m);
    const top = largest([...heights, ...limits.map(([, metres]) => metres)], 1);
    const y = this.valueAxis(smallest(heights, 0), 1.08 * top);
    this.axisTitle("Over ground (m)");
    const curve = this.curve(track.time_s, heights, y);
    this.area([...curve, [right, y(0)], [left, y(0)]], SKY, 0.15);
    this.line(curve, BLUE, { width: 1.5 });
    for (const [name, metres] of limits) this.markLevel(y(metres), name);
    const { sortie } = this.player;
    if (sortie?.node !== track.name || sortie.least_clearance_m === null) return;
    // Older results do not say when it is least, so there the mark spans the sortie.
    const when = sortie.least_clearance_s;
    const [from, to] = [when ?? sortie.from, when ?? sortie.to].map((time) => this.x(time));
    const level = y(sortie.least_clearance_m);
    this.clipped(() => {
      this.segment(from, level, to, level, GOLD, { width: 2 });
      this.dot(from, level, 4, GOLD, INK);
      const [align, gap] = from > (left + right) / 2 ? ["right", -8] : ["left", 8];
      this.text(clearanceText(sortie), from + gap, level - 8, { align, colour: INK, halo: true });
    });
  }

  details(time) {
    const { track } = this.player;
    return [`${track.name} at ${clockText(time)}`, heightText(track, time)];
  }
}

// Heights are rounded down, as on the pilot's sheet.
const heightText = (track, time) => `${Math.floor(heightAt(track, time) + 1e-6)} m over the ground`;
const clearanceText = (sortie) => `least clearance ${Math.floor(sortie.least_clearance_m)} m`;

class Power extends Timeline {
  plotHeight() {
    return 110;
  }

  plot() {
    const { above, below } = this.stack();
    const peak = largest(above, 0);
    const charging = -smallest(below, 0);
    const isCut = peak > 0 && charging > 2 * peak; // fast charging would flatten all the rest
    const y = this.valueAxis(isCut ? -0.4 * peak : -1.05 * charging, 1.05 * peak || 1);
    this.axisTitle("Power (W)");
    const outline = (levels) =>
      levels.flatMap((level, i) => [i, i + 1].map((n) => [this.x(this.edges[n]), y(level)]));
    this.clipped(() => {
      for (const { activity, means, ends } of this.layers) {
        const bases = ends.map((end, i) => end - means[i]);
        this.area([...outline(ends), ...outline(bases).reverse()], this.run.colours.get(activity));
      }
    });
    fill($("power-notes"), [
      !this.isExact && `Power is the mean over ${durationText(this.edges[1] - this.edges[0])}. `,
      isCut && `Charging runs off the scale, to −${numberText(charging, 3)} W.`,
    ]);
  }

  /** Pile up the activities over the timeline's own steps or, if those are too many, even bins. */
  stack() {
    const { energy, start, end } = this.player;
    const pixels = this.frame.right - this.frame.left;
    const steps = [...new Set(timesWithin(energy.time_s, start, end))];
    this.isExact = steps.length < pixels;
    this.edges = this.isExact ? steps : spaced(start, end, Math.round(pixels / 8));
    const above = this.edges.slice(1).fill(0);
    const below = [...above];
    this.layers = energy.power.map(([activity, watts]) => {
      const means = meanPower(energy.time_s, watts, this.edges);
      const ends = means.map((mean, i) => ((mean < 0 ? below : above)[i] += mean));
      return { activity, means, ends };
    });
    return { above, below };
  }

  details(time) {
    const bin = Math.min(indexAt(this.edges, time), this.edges.length - 2);
    const drawing = this.layers.filter(({ means }) => Math.abs(means[bin]) > 1e-6);
    return [
      `${this.player.energy.name} ${this.isExact ? "at" : "around"} ${clockText(time)}`,
      ...drawing.map(({ activity, means }) =>
        patchKey(this.run.colours.get(activity), `${activity}: ${numberText(means[bin])} W`),
      ),
    ];
  }
}

/** The mean between each pair of edges, so that no joule is lost from the picture. */
function meanPower(times, watts, edges) {
  let total = 0;
  const joules = times.map((time, i) => (total += i ? watts[i - 1] * (time - times[i - 1]) : 0));
  const soFar = edges.map((edge) => interpolate(times, joules, edge));
  return edges.slice(1).map((edge, i) => (soFar[i + 1] - soFar[i]) / (edge - edges[i]));
}

function showJoules({ joules, power }, colours) {
  const used = new Map(joules);
  const total = sum([...used.values()]);
  const parts = joules.map(([activity, amount]) =>
    sign("", { flex: (100 * amount) / total, background: colours.get(activity) }),
  );
  fill($("joules-bar"), parts);
  const activities = new Set([...used.keys(), ...power.map(([activity]) => activity)]);
  const entries = [...activities].map((activity) => {
    const amount = used.get(activity);
    const words = amount
      ? `${energyText(amount)} (${percentText(amount / total, 1)})`
      : "(charging)";
    return patchKey(colours.get(activity), `${activity} ${words}`);
  });
  const heading = total ? `Where ${energyText(total)} went` : "No energy was used";
  fill($("joules"), [element("b", {}, heading), ...entries]);
}
