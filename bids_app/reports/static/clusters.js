// The browsable brain of a regions analysis, steered by its controls and its clusters.

for (const card of document.querySelectorAll(".browse")) {
  const { underlays, overlays, start, map_of_kind } = JSON.parse(card.querySelector("script").textContent);
  const viewer = new Viewer(card.querySelector(".viewer"), 8);
  const menu = (name) => card.querySelector(`[name=${name}]`);
  const layers = () => ({ underlay: underlays[menu("underlay").selectedIndex].key, overlay: overlays[menu("overlay").selectedIndex] });
  card.onchange = () => viewer.show(layers());
  window.addEventListener("pageshow", card.onchange); // on Back, a browser may restore the menus
  viewer.show({ point: start, ...layers() });
  for (const table of card.querySelectorAll(".clusters")) {
    markCurrent(table.tBodies[0].rows[0]);
    onPick(table, (row) => {
      markCurrent(row);
      if (Object.keys(map_of_kind).length > 1) menu("overlay").selectedIndex = map_of_kind[row.dataset.kind];
      viewer.show({ point: row.dataset.peak.split(" ").map(Number), ...layers() });
    });
    // Where the window cannot hold both, a click shows the brain, and a key keeps its row in view.
    const showBrain = () => viewer.root.scrollIntoView({ block: "nearest" });
    table.tBodies[0].addEventListener("click", showBrain);
    table.tBodies[0].addEventListener("keydown", (event) => {
      if (!event.defaultPrevented) return;
      showBrain();
      table.querySelector("[aria-current]").scrollIntoView({ block: "nearest" });
    });
  }
}
