// The browsable brain of each regions experiment, steered by its controls and its clusters.

for (const card of document.querySelectorAll(".browse")) {
  const { underlays, overlays, start } = JSON.parse(card.querySelector("script").textContent);
  const viewer = new Viewer(card.querySelector(".viewer"), 8);
  const chosen = (name) => card.querySelector(`[name=${name}]`).selectedIndex;
  const layers = () => ({ underlay: underlays[chosen("underlay")].key, overlay: overlays[chosen("overlay")] });
  card.onchange = () => viewer.show(layers());
  window.addEventListener("pageshow", card.onchange); // on Back, a browser may restore the menus
  viewer.show({ point: start, ...layers() });
  for (const table of card.querySelectorAll(".clusters")) {
    markCurrent(table.tBodies[0].rows[0]);
    onPick(table, (row) => {
      markCurrent(row);
      viewer.show({ point: row.dataset.peak.split(" ").map(Number) });
    });
    table.tBodies[0].addEventListener("click", () => viewer.root.scrollIntoView({ block: "nearest" }));
  }
}
