// A figure's link saves the copy that is in the page, so it works when the page travels alone.

function figureFile(picture) {
  if (picture.matches("svg")) return new Blob([new XMLSerializer().serializeToString(picture)], { type: "image/svg+xml" });
  return new Blob([bytesOf(picture.src.split(",")[1])], { type: "image/png" });
}

for (const link of document.querySelectorAll("a.file")) {
  link.href = URL.createObjectURL(figureFile(link.closest("figure").querySelector("img, svg")));
}
