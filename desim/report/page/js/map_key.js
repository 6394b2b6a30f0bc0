// The key to every sign and line on the map.

const NO_SERVICE = "#4a2a6b70";
const ROLE_SIGNS = {
  mover: ["▲", DATA.is_briefing ? "drone or vehicle" : "moving node"],
  fixed: ["■", DATA.is_briefing ? "station or mast" : "fixed node"],
  user: ["●", "user"],
};

function showMapKey(map, hasNumbers) {
  const { run, player } = map;
  const { places, zones, relief, coverage } = player.area;
  const roles = new Set(run.ground.map((node) => node.role));
  const isOnMap = (name) => run.nodes.has(name);
  const ramp = (tints) => `linear-gradient(90deg, ${tints.join()})`;
  const heights =
    relief && [relief.lowest_m, relief.highest_m].map((m) => numberText(Math.round(m)));
  const hasLinks = !map.isStill && run.schedule.some(isLink);
  const hasService = player.stage in coverage;
  const hasVisits = places.length && !hasService;
  const far = places.filter((place) => !place.is_near).length;
  fill(map.key, [
    ...[...roles].map((role) =>
      symbolKey(ROLE_SIGNS[role][0], ROLE_COLOURS[role], ROLE_SIGNS[role][1]),
    ),
    hasService && symbolKey("●", GREEN, "site with service"),
    hasService && symbolKey("✕", ALERT, "site without"),
    hasService && patchKey(NO_SERVICE, "no service here"),
    run.outages.some(({ node }) => isOnMap(node)) && symbolKey("△□", GREY, "unavailable"),
    hasVisits && symbolKey("●", SKY, "visited (larger: more often)"),
    hasVisits && symbolKey("○", GREY, map.isStill ? "not visited" : "not yet"),
    places.some((place) => !place.reachable) &&
      symbolKey("✕", ALERT, `not reachable${far ? ` (zoom out for ${far} far ones)` : ""}`),
    hasNumbers && symbolKey("12", GREY, "a site's number in the table"),
    (player.site || player.pick) && symbolKey("◯", GOLD, player.site ?? player.pick),
    player.sortie && symbolKey("❶", INK, "stops, in order"),
    player.sortie?.least_clearance_s > 0 && symbolKey("▼", ALERT, clearanceText(player.sortie)),
    player.message && lineKey(`4px solid ${GOLD}`, `message ${player.message.message}`),
    ...pathKeys(map),
    hasLinks && lineKey(`2px solid ${RED}`, "link"),
    hasLinks && symbolKey("◯", RED, "link straight up or down"),
    zones.length && patchKey(`${ALERT}55`, "no-fly zone"),
    relief && patchKey(ramp(relief.tints), `ground, ${heights.join(" to ")} m above the sea`),
    run.coverage && patchKey(ramp(run.coverage.tints), "users here were covered never to always"),
    run.coverage && symbolKey("✕", INK, "user not covered now"),
  ]);
}

function pathKeys(map) {
  const { followed, player } = map;
  if (!followed.length || player.message) return [];
  const whole = lineKey(`1px solid ${GREY}88`, "path in the whole run");
  if (player.sortie) return [whole, lineKey(`4px solid ${GOLD}`, `sortie ${player.sortie.name}`)];
  const owner = (node) =>
    node.is_pilot || DATA.is_briefing ? "route" : `${ROLE_SIGNS[node.role][1]}'s path`;
  const soFar = [...groupBy(followed, owner)].map(([name, [node]]) =>
    lineKey(`1.5px solid ${map.pathColour(node)}99`, map.isStill ? name : `${name} so far`),
  );
  if (map.isStill) return soFar;
  const recent = `its last ${durationText(RECENT_SHARE * map.run.end_s)}`;
  return [whole, ...soFar, lineKey(`3px solid ${map.pathColour(followed[0])}`, recent)];
}
