// A reader's verdicts on one run's components, saved as the table that `relabel` reads.

const componentOf = (inRow) => Number(inRow.closest("tr").dataset.component);
const shellWord = (text) => (/^[\w.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

class Verdicts {
  constructor(card, { run, decomposition }, onChange) {
    Object.assign(this, { run, decomposition, onChange });
    this.selects = [...card.querySelectorAll(".components select")].sort((a, b) => componentOf(a) - componentOf(b));
    this.button = card.querySelector(".save");
    this.status = card.querySelector("[role=status]");
    this.command = card.querySelector(".command");
    this.inLastFile = new Map();
    this.lastSecond = 0;
    this.button.onclick = () => this.save();
    for (const select of this.selects) select.addEventListener("change", () => this.change(select));
    window.addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault());
    this.refresh();
  }

  /** A run has one focus at most. Choosing one takes that verdict from another, until it is undone. */
  change(select) {
    const holders = this.selects.filter((other) => other.value === "focus");
    if (select === this.displaced) this.displaced = null;
    for (const other of select.value === "focus" ? holders.filter((one) => one !== select) : []) {
      const { saved, automatic } = other.dataset;
      other.value = [saved, automatic, "signal"].find((verdict) => verdict !== "focus");
      if (saved === "focus") this.displaced = other;
    }
    if (!holders.length && this.displaced) {
      this.displaced.value = "focus";
      this.displaced = null;
    }
    this.refresh();
    this.onChange();
  }

  /** An earlier file may have been applied, so the next also has what was put back since. */
  get rows() {
    return this.selects.filter((select) => select.value !== select.dataset.saved || this.inLastFile.has(select));
  }

  refresh() {
    for (const select of this.selects) {
      select.dataset.now = select.value;
      select.closest("tr").classList.toggle("changed", select.value !== select.dataset.saved);
    }
    const changed = this.rows.filter((select) => select.value !== this.inLastFile.get(select));
    const list = changed.map((select) => `${componentOf(select)} → ${select.value}`).join(", ");
    this.unsaved = changed.length > 0;
    this.button.disabled = !this.rows.length;
    this.command.hidden = this.unsaved || !this.inLastFile.size;
    this.status.textContent = this.unsaved
      ? `${changed.length} not yet saved: ${list}`
      : this.inLastFile.size
        ? "Saved. Run this, with the folder of this report as OUT_DIR:"
        : "Change a verdict to save it.";
  }

  /** Never the same twice: a browser would number the file, and the command would apply the old one. */
  fileName() {
    this.lastSecond = Math.max(Math.floor(Date.now() / 1000), this.lastSecond + 1);
    const local = new Date(1000 * (this.lastSecond - 60 * new Date().getTimezoneOffset()));
    const stamp = local.toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
    return `${this.run}_${stamp}_labels.tsv`;
  }

  save() {
    this.inLastFile = new Map(this.rows.map((select) => [select, select.value]));
    const rows = this.rows.map((select) => [this.run, this.decomposition, componentOf(select), select.value]);
    const lines = [["run", "decomposition", "component", "classification"], ...rows].map((row) => row.join("\t") + "\n");
    const href = URL.createObjectURL(new Blob(lines, { type: "text/tab-separated-values" })), download = this.fileName();
    element("a", { href, download }).click();
    this.command.textContent = `neurofoci-tools relabel OUT_DIR ${shellWord(download)}`;
    this.refresh();
  }
}
