// The evidence on whichever component is chosen: its map, time course, spectrum and features.

class Explorer {
  constructor(section) {
    this.card = section.querySelector(".explorer");
    this.data = JSON.parse(this.card.querySelector("script").textContent);
    this.viewer = new Viewer(this.find(".viewer"), 10);
    new Verdicts(this.card, this.data, () => this.name());
    onPick(this.find(".components"), (row) => this.choose(Number(row.dataset.component)));
    // Not on a press of the mouse, which would move a menu from under the pointer.
    this.find(".components tbody").addEventListener("keydown", () => this.reveal());
    this.find(".components tbody").addEventListener("keyup", () => this.reveal());
    this.find(".components tbody").addEventListener("click", (event) => event.target.closest("select") || this.reveal());
    this.find(".components tbody").addEventListener("change", (event) => {
      this.choose(componentOf(event.target));
      this.reveal();
    });
    this.find(".detail .controls").oninput = () => this.viewer.show(this.layers());
    window.addEventListener("pageshow", () => this.viewer.show(this.layers()));
    for (const button of section.querySelectorAll(".runners button")) this.offer(button);
    this.choose(this.data.first);
  }

  find(selector) {
    return this.card.querySelector(selector);
  }

  overlay({ map, peakValue }, low) {
    return { title: "z", volume: map, low, high: Math.max(Math.ceil(peakValue), low + 1), ramp: "warm", signed: true };
  }

  layers() {
    const underlay = this.data.underlays[this.find("[name=underlay]").selectedIndex].key;
    return { underlay, overlay: this.overlay(this.component, this.find("[name=low]").valueAsNumber) };
  }

  offer(button) {
    const number = Number(button.dataset.component), component = this.data.components[number - 1];
    const overlay = this.overlay(component, this.data.threshold);
    new Viewer(button, 17).show({ point: component.peak, underlay: this.data.underlays[0].key, overlay });
    button.onclick = () => {
      this.choose(number);
      this.row.focus();
      this.reveal();
    };
  }

  /** The card is no taller than the window, so its name, evidence and Save button show together. */
  reveal() {
    this.card.scrollIntoView({ block: "nearest" });
  }

  name() {
    const { value, dataset } = this.row.querySelector("select");
    const badge = (text, kind) => element("span", { className: `badge ${kind}` }, text);
    const pending = value === dataset.saved ? [] : [" → ", badge(`${value}, not yet applied`, "inconclusive")];
    const title = `Component ${this.row.dataset.component} `;
    this.find(".chosen h4").replaceChildren(title, badge(dataset.saved, dataset.saved.split(" ").at(-1)), ...pending);
  }

  choose(number) {
    this.row = this.find(`tr[data-component="${number}"]`);
    this.component = this.data.components[number - 1];
    markCurrent(this.row);
    this.name();
    this.find(".why").textContent = this.row.querySelector(".reason").textContent;
    this.viewer.show({ point: this.component.peak, ...this.layers() });
    for (const name of ["course", "spectrum"]) {
      const points = this.component[name].map((percent, i, all) => `${i / (all.length - 1)},${1 - percent / 100}`);
      this.find(`[data-slot=${name}]`).setAttribute("points", points.join(" "));
    }
    this.find(".features").replaceChildren(...this.data.features.map((feature) => this.feature(feature, number)));
  }

  feature({ title, column, meaning, isShare, values }, number) {
    const value = values[number - 1], known = values.filter((other) => other !== null);
    const low = Math.min(...known), span = Math.max(...known) - low, dot = element("i", { hidden: value === null });
    dot.style.left = `${span ? (100 * (value - low)) / span : 50}%`;
    const text = value === null ? "–" : isShare ? `${Math.round(100 * value)}%` : minus(value);
    return element(
      "div",
      {},
      element("dt", { title: `${title} (${column})` }, title),
      element("dd", {}, text),
      element("dd", { className: "place" }, dot),
      element("dd", { className: "meaning" }, meaning),
    );
  }
}

for (const section of document.querySelectorAll(".run")) new Explorer(section);
