// The nodes and messages of a run: their tables, and what is said of the one that is picked.

const MOST_WORST = 3;
const MOST_LISTED_VISITS = 12;

/** The users from the worst off to the best, and then the other nodes; or the highest peak first. */
function nodeListing(run, series) {
  const rows = new Map(run.users.map((user) => [user.user, { ...user, name: user.user }]));
  for (const { name } of run.ground) if (!rows.has(name)) rows.set(name, { name });
  const charts = series.filter(({ lines }) => lines.some(({ node }) => rows.has(node)));
  for (const { title, lines } of charts) {
    for (const { node, peak } of lines) if (rows.has(node)) rows.get(node)[title] = peak;
  }
  const nodes = [...rows.values()];
  const peak = (node) => node[charts[0]?.title] ?? -Infinity;
  if (!run.users.length) nodes.sort((a, b) => peak(b) - peak(a) || 0);
  return {
    names: columnOf(nodes, "name", "Node", String),
    facts: [
      ...Object.entries(run.labels).map(([field, title]) => columnOf(nodes, field, title)),
      ...charts.map(({ title }) => columnOf(nodes, title, `${title}, at its peak`)),
    ],
  };
}

function showWorstUsers({ users, labels }) {
  const [worst_by] = Object.keys(labels);
  const named = users.slice(0, users.length > 1 ? MOST_WORST : 0).flatMap((user, i) => {
    const button = element("button", { className: "link" }, user.user);
    button.dataset.pick = user.user;
    return [i && ", ", button, ` (${numberText(user[worst_by])})`];
  });
  fill(
    $("worst-users"),
    named.length
      ? [
          `Worst off in this run, by ${labels[worst_by].replace(/^./, (first) => first.toLowerCase())}: `,
          ...named,
        ]
      : [],
  );
}

/** The undelivered messages first, and then the slowest. */
function messageListing({ rows }) {
  const text = (field, title) => ({ ...columnOf(rows, field, title, String), isSearched: true });
  return {
    names: columnOf(rows, "message", "Message", String),
    facts: [
      text("fate", "Fate"),
      text("source", "From"),
      text("destination", "To"),
      columnOf(rows, "created_s", "Created", clockText),
      columnOf(rows, "latency_s", "Latency", durationText),
      columnOf(rows, "hops", "Hops"),
      columnOf(rows, "mbit", "Size (Mbit)"),
      text("node", "Last at"),
    ],
  };
}

function showFates({ fates, rows }) {
  const total = sum(Object.values(fates));
  const counts = Object.entries(fates).map(
    ([fate, count]) => `${numberText(count, 9)} ${fate} (${percentText(count / total, 1)})`,
  );
  const listed = rows.length < total ? " The table has only the worst of each fate." : "";
  $("fates").textContent =
    `Of ${numberText(total, 9)} messages in this run: ${counts.join(", ")}.${listed}`;
}

/** One sentence for each thing that is picked. */
function pickedWords({ run, area, map, sortie, site, pick, message }) {
  const bold = (words) => element("b", {}, words);
  const parts = [];
  if (sortie) {
    const stops = stopsOf(sortie).map((stop, i) => `${i + 1} ${stop}`);
    const facts = [
      spellText({ start_s: sortie.from, end_s: sortie.to }),
      stops.length && `stops ${stops.join(", ")}`,
      sortie.least_clearance_m !== null && clearanceText(sortie),
    ];
    parts.push(bold(`Sortie ${sortie.name}`), `: ${facts.filter(Boolean).join("; ")}. `);
  }
  const place = area.places.find((one) => one.place === site);
  if (place) {
    const times = (map.visits.get(site) ?? []).map((visit) => minuteText(visit.start_s));
    const more = times.length > MOST_LISTED_VISITS ? ", …" : "";
    const visits =
      times.length &&
      `drones set out for it at ${times.slice(0, MOST_LISTED_VISITS).join(", ")}${more}`;
    parts.push(bold(site), `: ${[...siteDetails(place), visits].filter(Boolean).join("; ")} `);
  }
  if (pick && !message) {
    const user = run.users.find((one) => one.user === pick) ?? {};
    const known = Object.entries(run.labels).filter(([field]) => (user[field] ?? null) !== null);
    const facts = known.map(([field, title]) => `${title} ${numberText(user[field])}`);
    parts.push(bold(pick), facts.length ? `: ${facts.join("; ")}. ` : " ");
  }
  if (message) {
    const hops = message.hops.map((hop) => ` → ${hop.receiver} at ${clockText(hop.end_s)}`);
    const fate =
      message.latency_s === null
        ? message.fate
        : `delivered after ${durationText(message.latency_s)}`;
    const sender = message.hops[0]?.sender ?? message.source;
    const carrier = sender === message.source ? "" : ` → ${sender}`;
    const way = `${message.source} at ${clockText(message.created_s)}${carrier}${hops.join("")}`;
    parts.push(bold(`Message ${message.message}`), ` for ${message.destination}, ${fate}: ${way}.`);
  }
  return parts;
}
