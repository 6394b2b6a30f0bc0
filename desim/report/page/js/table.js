// A table that the reader searches, sorts and picks from: of sites, of nodes or of messages.

const FIRST_ROWS = 200; // more take a while to lay out, so they wait for a click
const COLUMNS_ON_PAPER = 8;

function columnOf(rows, field, title, words = numberText) {
  return { key: field, title, values: rows.map((row) => row[field] ?? null), words };
}

class Listing {
  order = null; // the `key` of the column that sorts the rows, and its `sign`
  showsAll = false;

  /** `kind` names its elements, and `field` the part of the player's state that a row sets. */
  constructor(kind, field) {
    Object.assign(this, { kind, field, box: $(`${kind}s`), search: $(`${kind}-search`) });
    this.search.oninput = () => this.draw();
    $(`all-${kind}s`).onclick = () => {
      this.showsAll = true;
      this.draw();
      this.box.querySelectorAll("tbody button")[FIRST_ROWS].focus();
    };
  }

  /** The rows have `names`, `facts`, `remarks` and, for each measure and policy, `columns`. */
  load({ names, facts, remarks = () => [], columns = [] }) {
    Object.assign(this, { names, remarks, columns });
    this.facts = facts.filter((fact) => fact && fact.values.some((value) => value !== null));
    const texts = [names, ...this.facts.filter((fact) => fact.isSearched)];
    this.texts = names.values.map((_, row) =>
      searchable(texts.map(({ values }) => values[row]).join(" ")),
    );
    $(`${this.kind}-count`).textContent = numberText(names.values.length, 9);
    this.draw();
  }

  /** On paper, the columns are spread over as many tables as it takes to fit. */
  draw() {
    const search = isPrinting() ? "" : searchable(this.search.value).trim();
    const found = this.sortedRows().filter((row) => this.texts[row].includes(search));
    const rows = this.showsAll ? found : found.slice(0, FIRST_ROWS);
    const { length } = DATA.policies;
    const across = COLUMNS_ON_PAPER - (length > COLUMNS_ON_PAPER ? 0 : COLUMNS_ON_PAPER % length);
    const parts = groupBy(this.columns, (column) =>
      isPrinting() ? Math.floor(this.columns.indexOf(column) / across) : 0,
    );
    const { scrollLeft = 0, scrollTop = 0 } = this.box.firstChild ?? {};
    fill(this.box, [
      ...(parts.size ? [...parts.values()] : [[]]).map((columns) => this.table(rows, columns)),
      rows.length < found.length &&
        element("p", { className: "hint" }, `These are the first ${FIRST_ROWS} in this order.`),
    ]);
    this.box.firstChild.scrollTo(scrollLeft, scrollTop);
    const textContent = `Show all ${numberText(found.length, 9)}`;
    Object.assign($(`all-${this.kind}s`), { hidden: rows.length === found.length, textContent });
    $(`${this.kind}-found`).textContent = found.length
      ? ""
      : `No ${this.kind} matches “${this.search.value}”.`;
  }

  /** Rows without a value come last, whichever way the rest are sorted. */
  sortedRows() {
    const rows = [...this.names.values.keys()];
    const all = [this.names, ...this.facts, ...this.columns];
    const { values } = all.find(({ key }) => key === this.order?.key) ?? {};
    if (!values) return rows;
    const { compare } = new Intl.Collator(undefined, { numeric: true });
    const difference = (a, b) => (typeof a === "string" ? compare(a, b) : a - b);
    const known = rows.filter((row) => values[row] !== null);
    known.sort((a, b) => this.order.sign * difference(values[a], values[b]));
    return [...known, ...rows.filter((row) => values[row] === null)];
  }

  table(rows, columns) {
    const groups = [...groupBy(columns, (column) => column.measure).values()];
    const firsts = new Set(groups.map(([first]) => first));
    const classOf = (column) => (firsts.has(column) ? "first" : "");
    const body = rows.map((row) => {
      const cells = [...this.facts, ...columns].map((column) =>
        element("td", { className: classOf(column) }, this.cell(column, row)),
      );
      const line = element("tr", {}, this.nameCell(row), ...cells);
      line.dataset[this.field] = this.names.values[row];
      line.ariaCurrent = isPickedRow(line) || null;
      return line;
    });
    const head = element("thead", {}, ...this.headings(groups, classOf));
    const table = element("table", {}, head, element("tbody", {}, ...body));
    return element("div", { className: "scroll tall" }, table);
  }

  headings(groups, classOf) {
    const facts = [
      this.sorter(this.names, { className: "site" }),
      ...this.facts.map((column) => this.sorter(column)),
    ];
    if (DATA.policies.length === 1 || !groups.length) {
      const measures = groups.map(([one]) => this.sorter({ ...one, title: one.measure.title }));
      return [element("tr", {}, ...facts, ...measures)];
    }
    facts.forEach((cell) => (cell.rowSpan = 2));
    const measures = groups.map((group) =>
      element("th", { colSpan: group.length, className: "first" }, group[0].measure.title),
    );
    const policies = groups.flat().map((one) => this.sorter(one, { className: classOf(one) }));
    return [element("tr", {}, ...facts, ...measures), element("tr", {}, ...policies)];
  }

  /** A heading that sorts by its column: amounts from the largest, and the other way next time. */
  sorter({ key, title }, properties = {}) {
    const sign = this.order?.key === key ? this.order.sign : 0;
    const onclick = () => {
      this.order = { key, sign: -sign || (key === this.names.key || key === "number" ? 1 : -1) };
      this.draw();
      this.box.querySelector("[aria-sort] button").focus({ preventScroll: true });
    };
    const words = title.replaceAll("_", "_\u200b"); // a long name may break there
    const button = element("button", { className: "link", onclick }, words);
    // Browsers leave buttons out of a heading that they repeat on the next sheet.
    const cell = element("th", properties, isPrinting() ? words : button);
    if (sign) cell.ariaSort = sign > 0 ? "ascending" : "descending";
    return cell;
  }

  nameCell(row) {
    const why = this.remarks(row).map((words) => words && element("small", {}, words));
    const name = element(
      "button",
      { className: "link" },
      element("bdi", {}, String(this.names.values[row])),
    );
    return element("th", { className: "site" }, name, ...why);
  }

  cell({ values, words, measure }, row) {
    if (values[row] === null) return "–";
    const others = measure?.values.map((ofPolicy) => ofPolicy[row]).filter((one) => one !== null);
    const leads = others?.map((other) => measure.better * (values[row] - other)) ?? [];
    const isBest = leads.every((lead) => lead >= 0) && leads.some((lead) => lead > 0);
    return isBest ? element("b", {}, words(values[row])) : words(values[row]);
  }
}
