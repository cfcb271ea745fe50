// A reader's verdicts on one run's components, saved as the table that `relabel` reads.

const FURTHER = "also a focus";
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
    for (const select of this.selects) {
      select.addEventListener("change", () => this.change(select));
      // A letter would choose a verdict in a closed menu. An open one takes its keys itself.
      select.addEventListener("keypress", (event) => /^\S$/.test(event.key) && event.preventDefault());
    }
    // On paper, too, nobody must take a verdict that is not yet applied for the result.
    this.notices = [card, document.querySelector("#summary")].filter(Boolean).map((place) => {
      const notice = element("p", { className: "warning unapplied" });
      place === card ? card.before(notice) : place.prepend(notice);
      return notice;
    });
    this.title = card.dataset.title;
    this.restore();
    window.addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault());
    this.refresh();
  }

  /** A run has one focus at most. Choosing one takes that verdict from another, until it is undone.
   * Preferring one of two foci rejects neither. */
  change(select) {
    const holders = this.selects.filter((other) => other.value === "focus");
    if (select === this.displaced) this.displaced = null;
    for (const other of select.value === "focus" ? holders.filter((one) => one !== select) : []) {
      const { saved, automatic } = other.dataset;
      const isAmongFoci = [select.dataset.saved, select.dataset.automatic].includes(FURTHER);
      const canStay = isAmongFoci && [...other.options].some((option) => option.value === FURTHER);
      other.value = [saved, automatic, canStay ? FURTHER : "signal"].find((verdict) => verdict !== "focus");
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
    const pending = this.selects.filter((select) => select.value !== select.dataset.saved);
    const changes = pending.map((select) => `${componentOf(select)} from ${select.dataset.saved} to ${select.value}`);
    for (const notice of this.notices) {
      notice.hidden = !pending.length;
      notice.textContent = pending.length
        ? `Verdicts not yet applied in ${this.title}: component ${changes.join(", ")}. All results on this page are still without them.`
        : "";
    }
  }

  /** What was saved holds only for these very verdicts: once `relabel` has drawn the page again, it is over. */
  get storageKey() {
    return `neurofoci ${location.pathname} ${this.run} ${this.decomposition}`;
  }

  get applied() {
    return this.selects.map((select) => select.dataset.saved).join();
  }

  /** A reload keeps the saved verdicts and their command. A browser may forbid storage; then it does not. */
  remember() {
    const rows = [...this.inLastFile].map(([select, verdict]) => [componentOf(select), verdict]);
    try {
      sessionStorage.setItem(this.storageKey, JSON.stringify({ applied: this.applied, rows, command: this.command.textContent }));
    } catch {}
  }

  restore() {
    let kept;
    try {
      kept = JSON.parse(sessionStorage.getItem(this.storageKey));
      if (kept?.applied !== this.applied) return sessionStorage.removeItem(this.storageKey);
    } catch {
      return;
    }
    for (const [number, verdict] of kept.rows) {
      this.selects[number - 1].value = verdict;
      this.inLastFile.set(this.selects[number - 1], verdict);
    }
    this.command.textContent = kept.command;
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
    this.remember();
    this.refresh();
  }
}
