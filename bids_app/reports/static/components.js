// The evidence on whichever component is chosen: its map, time course, spectrum and features.

class Explorer {
  constructor(section) {
    this.card = section.querySelector(".explorer");
    this.data = JSON.parse(this.card.querySelector("script").textContent);
    this.viewer = new Viewer(this.find(".viewer"), 10);
    new Verdicts(this.card, this.data);
    onPick(this.find(".components"), (row) => this.choose(Number(row.dataset.component)));
    this.find(".detail .controls").oninput = () => this.viewer.show(this.layers());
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
      this.card.scrollIntoView();
    };
  }

  choose(number) {
    const row = this.find(`tr[data-component="${number}"]`), verdict = row.querySelector("select").dataset.saved;
    this.component = this.data.components[number - 1];
    markCurrent(row);
    this.find(".detail h4").replaceChildren(`Component ${number} `, element("span", { className: `badge ${verdict.split(" ").at(-1)}` }, verdict));
    this.find(".why").textContent = row.querySelector(".reason").textContent;
    this.viewer.show({ point: this.component.peak, ...this.layers() });
    for (const name of ["course", "spectrum"]) {
      const points = this.component[name].map((percent, i, all) => `${i / (all.length - 1)},${1 - percent / 100}`);
      this.find(`[data-slot=${name}]`).setAttribute("points", points.join(" "));
    }
    this.find(".features").replaceChildren(...this.data.features.flatMap((feature) => this.feature(feature, number)));
  }

  feature({ title, column, values }, number) {
    const value = values[number - 1], known = values.filter((other) => other !== null);
    const low = Math.min(...known), span = Math.max(...known) - low, dot = element("i", { hidden: value === null });
    dot.style.left = `${span ? (100 * (value - low)) / span : 50}%`;
    return [
      element("dt", { title: `${title} (${column})` }, title),
      element("dd", {}, minus(value ?? "–")),
      element("dd", { className: "place" }, dot),
    ];
  }
}

for (const section of document.querySelectorAll(".run")) new Explorer(section);
