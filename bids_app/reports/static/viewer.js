// Three cuts through a point. Every pixel is looked up by its RAS+ mm, so that the person's left
// is on the left however a volume was stored.

const SHARED = JSON.parse(document.getElementById("shared").textContent);
const ACROSS_AND_UP = [[1, 2], [0, 2], [0, 1]];
const MARGIN_MM = 18;
const LEAST_LETTER_PX = 13;
const unpacked = new WeakMap();

const minus = (value) => String(value).replaceAll("-", "−");
const bytesOf = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));

class Volume {
  static of(packed) {
    if (!unpacked.has(packed)) {
      const stream = new Blob([bytesOf(packed.data)]).stream().pipeThrough(new DecompressionStream("deflate"));
      const codes = new Response(stream).arrayBuffer();
      unpacked.set(packed, codes.then((buffer) => new Volume(packed, new Int8Array(buffer))));
    }
    return unpacked.get(packed);
  }

  constructor({ shape, toVoxel, step }, codes) {
    Object.assign(this, { shape, toVoxel, step, codes });
  }

  index(axis, point) {
    const row = this.toVoxel[axis];
    return row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3];
  }

  code(i, j, k) {
    const shape = this.shape;
    if (i < 0 || j < 0 || k < 0 || i >= shape[0] || j >= shape[1] || k >= shape[2]) return 0;
    return this.codes[i + shape[0] * (j + shape[1] * k)];
  }

  nearest(point) {
    const at = (axis) => Math.round(this.index(axis, point));
    return this.step * this.code(at(0), at(1), at(2));
  }

  /** Interpolated, from 0 to 1. */
  brightness(point) {
    const x = this.index(0, point), y = this.index(1, point), z = this.index(2, point);
    const i = Math.floor(x), j = Math.floor(y), k = Math.floor(z);
    const mix = (a, b, share) => a + (b - a) * share;
    const row = (j, k) => mix(this.code(i, j, k), this.code(i + 1, j, k), x - i);
    const plane = (k) => mix(row(j, k), row(j + 1, k), y - j);
    return mix(plane(k), plane(k + 1), z - k) / 127;
  }
}

function rampColour(name, share) {
  const ramp = SHARED.ramps[name];
  return ramp[Math.round(Math.min(Math.max(share, 0), 1) * (ramp.length - 1))];
}

/** Null where the map shows nothing. Values were rounded towards zero, by up to a step. */
function overlayColour(value, overlay) {
  const size = Math.abs(value), { low, high, ramp, signed, volume } = overlay;
  if (!size || size + volume.step * 0.999 < low || (value < 0 && !signed)) return null;
  return rampColour(value < 0 ? "cool" : ramp, (size - low) / (high - low));
}

class Plane {
  constructor(axis, scale) {
    const { low, high } = SHARED.box;
    [this.across, this.up] = ACROSS_AND_UP[axis];
    Object.assign(this, { axis, scale, left: low[this.across], top: high[this.up] });
    this.width = high[this.across] - this.left;
    this.height = this.top - low[this.up];
    this.canvas = element("canvas", { width: this.width * scale, role: "img" });
    this.canvas.ariaLabel = ["Sagittal", "Coronal", "Axial"][axis] + " slice";
    this.canvas.style.flex = `${this.width} 1 0`;
  }

  /** Leaves room above and below for letters of this size. */
  fit(letterMm) {
    const { low, high } = SHARED.box;
    this.letterMm = letterMm;
    this.margin = Math.max(MARGIN_MM, 1.4 * letterMm);
    this.fullHeight = high[1] - low[1] + 2 * this.margin;
    this.offset = (this.fullHeight - this.height) / 2;
    this.canvas.height = this.fullHeight * this.scale;
  }

  draw(point, underlay, map, overlay, withCross) {
    const context = this.canvas.getContext("2d");
    context.setTransform(this.scale, 0, 0, this.scale, 0, 0);
    context.fillStyle = "black";
    context.fillRect(0, 0, this.width, this.fullHeight);
    this.paint(context, point, 1, true, (at) => rampColour("grey", underlay.brightness(at)));
    if (withCross) this.cross(context, point);
    this.paint(context, point, 2, false, (at) => overlayColour(map.nearest(at), overlay));
    this.label(context, point[this.axis]);
  }

  paint(context, point, perMm, smooth, colourAt) {
    const image = new ImageData(this.width * perMm, this.height * perMm), at = [...point];
    for (let row = 0, byte = 0; row < image.height; row++) {
      at[this.up] = this.top - (row + 0.5) / perMm;
      for (let column = 0; column < image.width; column++, byte += 4) {
        at[this.across] = this.left + (column + 0.5) / perMm;
        const colour = colourAt(at);
        if (!colour) continue;
        for (let part = 0; part < 3; part++) image.data[byte + part] = colour[part];
        image.data[byte + 3] = 255;
      }
    }
    const layer = element("canvas", { width: image.width, height: image.height });
    layer.getContext("2d").putImageData(image, 0, 0);
    context.imageSmoothingEnabled = smooth;
    context.drawImage(layer, 0, this.offset, this.width, this.height);
  }

  /** With a gap in the middle, where a single voxel stays visible. */
  cross(context, point) {
    const x = point[this.across] - this.left, y = this.offset + this.top - point[this.up];
    context.save();
    context.clip(new Path2D(`M0 ${this.offset}h${this.width}v${this.height}H0z M${x - 5} ${y - 5}h10v10h-10z`), "evenodd");
    context.fillStyle = "rgb(255 255 255 / 60%)";
    context.fillRect(x - 0.35, 0, 0.7, this.fullHeight);
    context.fillRect(0, y - 0.35, this.width, 0.7);
    context.restore();
  }

  label(context, mm) {
    const [first, last] = this.axis ? "LR" : "PA";
    const side = this.axis ? "" : mm < 0 ? ", left" : mm > 0 ? ", right" : ", midline";
    Object.assign(context, { fillStyle: "white", textAlign: "center", textBaseline: "middle" });
    context.font = `${this.letterMm}px Helvetica, Arial, sans-serif`;
    context.fillText(first, 0.17 * this.width, 0.6 * this.margin);
    context.fillText(last, 0.83 * this.width, 0.6 * this.margin);
    context.fillStyle = "#bfbfbf";
    context.fillText(`${"xyz"[this.axis]} = ${minus(Math.round(mm))}${side}`, this.width / 2, this.fullHeight - this.margin / 2);
  }

  /** The mm across and up at a pointer. */
  locate(event) {
    const frame = this.canvas.getBoundingClientRect(), mmPerPixel = this.width / frame.width;
    return [
      this.left + (event.clientX - frame.left) * mmPerPixel,
      this.top + this.offset - (event.clientY - frame.top) * mmPerPixel,
    ];
  }
}

/** A still picture, unless `root` has a read-out: then the point can be moved. */
class Viewer {
  constructor(root, letterMm) {
    this.root = root;
    this.output = root.querySelector("output");
    this.state = {};
    this.planes = [0, 1, 2].map((axis) => new Plane(axis, this.output ? 4 : 2));
    root.querySelector(".planes").append(...this.planes.map((plane) => plane.canvas));
    if (this.output) this.planes.forEach((plane) => this.listen(plane));
    this.fit(letterMm);
    window.addEventListener("resize", () => this.fit(letterMm) && this.show({}));
  }

  /** Letters grow as the picture shrinks, so that L and R stay readable. True if they changed. */
  fit(leastMm) {
    const widthMm = this.planes.reduce((sum, plane) => sum + plane.width, 0);
    const widthPx = this.root.querySelector(".planes").clientWidth || Infinity;
    const letterMm = Math.max(leastMm, Math.ceil((LEAST_LETTER_PX * widthMm) / widthPx));
    if (letterMm === this.planes[0].letterMm) return false;
    for (const plane of this.planes) plane.fit(letterMm);
    return true;
  }

  /** Changes any of `point`, `underlay` (a key) and `overlay`. */
  async show(changes) {
    const state = (this.state = { ...this.state, ...changes });
    this.root.ariaBusy = "true";
    const [underlay, map] = await Promise.all([SHARED.underlays[state.underlay], state.overlay.volume].map(Volume.of));
    if (state !== this.state) return;
    for (const plane of this.planes) plane.draw(state.point, underlay, map, state.overlay, Boolean(this.output));
    if (this.output) this.describe(map.nearest(state.point));
    this.root.ariaBusy = "false";
  }

  describe(value) {
    const { point, overlay } = this.state;
    const middle = Math.sign(value) * Math.min(Math.abs(value) + overlay.volume.step / 2, overlay.high);
    const amount = overlayColour(value, overlay) ? `: about ${Number(middle.toPrecision(2))}` : "";
    this.output.textContent = `${overlay.title} at ${minus(`${point.map(Math.round).join(", ")} mm in the template${amount}`)}`;
    const bar = (ramp, towards, first, last) => {
      const swatch = element("i");
      swatch.style.background = `linear-gradient(to ${towards}, ${SHARED.ramps[ramp].map((rgb) => `rgb(${rgb})`)})`;
      return [element("span", {}, minus(first)), swatch, element("span", {}, minus(last))];
    };
    this.root.querySelector(".key").replaceChildren(
      ...(overlay.signed ? bar("cool", "left", -overlay.high, -overlay.low) : []),
      ...bar(overlay.ramp, "right", overlay.low, overlay.high),
    );
  }

  listen(plane) {
    const { canvas, across, up } = plane, { low, high } = SHARED.box;
    const moveTo = (...place) => {
      const point = [...this.state.point];
      [across, up].forEach((axis, i) => (point[axis] = Math.min(Math.max(Math.round(place[i]), low[axis]), high[axis])));
      this.show({ point });
    };
    canvas.tabIndex = 0;
    // A finger moves the point by a tap, so that a swipe still scrolls the page.
    canvas.onpointerdown = canvas.onpointermove = (event) => event.buttons === 1 && event.pointerType !== "touch" && moveTo(...plane.locate(event));
    canvas.onpointerup = (event) => event.pointerType === "touch" && moveTo(...plane.locate(event));
    canvas.onkeydown = (event) => {
      const shift = { ArrowLeft: [-2, 0], ArrowRight: [2, 0], ArrowUp: [0, 2], ArrowDown: [0, -2] }[event.key];
      if (!shift) return;
      event.preventDefault();
      moveTo(this.state.point[across] + shift[0], this.state.point[up] + shift[1]);
    };
  }
}
