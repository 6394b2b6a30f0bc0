// The table of all sites, with every policy side by side.

function siteListing(places, { measures, reasons }) {
  const fact = (title, field, words) => columnOf(places, field, title, words);
  const wordsFor = (name) => {
    if (name.endsWith("_s")) return durationText;
    if (name.endsWith("_h"))
      return (hours) => (hours ? `after ${durationText(3600 * hours)}` : "at once");
    return (value) => numberText(value, 3);
  };
  const why = (row) => {
    const groups = groupBy([...DATA.policies.keys()], (policy) => reasons[policy][row]);
    return [...groups].map(([reason, policies]) => {
      const whose = groups.size > 1 ? `${policies.map((n) => DATA.policies[n]).join(", ")}: ` : "";
      return reason && [whose + reason, remedyFor(reason)].filter(Boolean).join(". ");
    });
  };
  return {
    names: fact("Site", "place", String),
    remarks: why,
    facts: [
      fact("No.", "number", String),
      fact("People", "people"),
      DATA.has_base && fact("Distance", "distance_m", distanceText),
    ],
    columns: measures.flatMap((measure) =>
      DATA.policies.map((policy, number) => ({
        key: `${measure.name} ${policy}`,
        title: policy,
        measure,
        values: measure.values[number],
        words: wordsFor(measure.name),
      })),
    ),
  };
}
