// Keeps what is shown in the page's address, so that reload, Back and a shared link all work.

const SAVE_EVERY_MS = 350; // browsers refuse to change the address much more often

class Address {
  timer = null;
  isStale = false;

  /** `stateNow` gives the state to keep, or null while there is none to keep. */
  constructor(stateNow) {
    this.stateNow = stateNow;
    history.scrollRestoration = "manual"; // the charts are drawn after the browser would scroll
  }

  /** The state that the address holds. What it lacks, or has wrong, is null. */
  read() {
    const fields = new URLSearchParams(location.hash.slice(1));
    const numbers = (name, count) => {
      const values = fields.get(name)?.split("_").map(Number) ?? [];
      return values.length === count && values.every(Number.isFinite) ? values : null;
    };
    const [x, y, span] = numbers("map", 3) ?? [];
    return {
      case: numbers("case", 1)?.[0],
      policy: DATA.policies.indexOf(fields.get("policy")),
      run: numbers("run", 1)?.[0],
      time: numbers("time", 1)?.[0] ?? 0,
      window: numbers("window", 2),
      node: fields.get("node"),
      view: span > 0 ? { x, y, span } : null,
      isLarge: fields.has("large"),
      sortie: fields.get("sortie"),
      message: numbers("message", 1)?.[0],
      pick: fields.get("pick"),
      stage: fields.get("stage") ?? "at_end",
      site: fields.get("site"),
    };
  }

  /** Write the state into the present entry of the history, or with "pushState" into a new one. */
  write(how = "replaceState") {
    const state = this.stateNow();
    this.isStale = false;
    if (!state) return;
    const numbers = (...values) => values.map((value) => Number(value.toFixed(4))).join("_");
    const fields = {
      case: String(state.case),
      policy: DATA.policies[state.policy],
      run: String(state.run),
      time: state.time && numbers(state.time),
      window: state.window && numbers(...state.window),
      node: state.node,
      map: state.view && numbers(state.view.x, state.view.y, state.view.span),
      large: state.isLarge && "1",
      sortie: state.sortie,
      message: state.message?.toString(),
      pick: state.pick,
      stage: state.stage !== "at_end" && state.stage,
      site: state.site,
    };
    const query = new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
    history[how]({ scrollY }, "", `#${query}`);
  }

  /** Write the state now or, if that was just done, in a moment. */
  update() {
    this.isStale = true;
    if (this.timer) return;
    this.write();
    this.timer = setTimeout(() => {
      this.timer = null;
      if (this.isStale) this.update();
    }, SAVE_EVERY_MS);
  }
}
