// The map: Leaflet pans and zooms over a flat sheet, and one canvas draws the land, the graticule and the marks.
(() => {
  "use strict";
  const data = JSON.parse(document.getElementById("map-data").textContent);
  const [centres, sides, vertices, ends, layerOf, rows, places, listedMarks, listedItems] = [
    "centres", "sides", "vertices", "ends", "layerOf", "rows", "places", "listedMarks", "listedItems",
  ].map((name) => unpack(data[name]));
  const layers = data.layers.map((layer) => ({ ...layer, marks: [], cut: layer.cut && unpack(layer.cut) }));
  layerOf.forEach((layer, mark) => layers[layer].marks.push(mark));
  const bottomUp = [...layers].sort((a, b) => a.height - b.height);
  const isCut = (layer, mark) => layer.cut?.[mark >> 3] & (1 << (mark & 7));
  const { kind, radius, middle, step, meridian, pole } = data.projection;
  const point = ([x, y]) => L.latLng(y, x);
  const placeOf = (item) => [places[2 * item], places[2 * item + 1]];
  const centreOf = (mark) => [centres[2 * mark], centres[2 * mark + 1]];
  const box = (corners) => L.latLngBounds(corners.map(point));
  const [INK, QUIET, PALE, CUT] = ["#1F2933", "#5B6773", "#DCE6EE", "#8A9099"];
  const FINEST_LAND = 150; // metres a pixel: any closer, and coarse coasts would mislead
  let chosen = null;
  let selected = [];

  // The sheet is 2^30 steps wide, which is 256 pixels at zoom 0.
  const SHRINK = 2 ** -22;
  const map = L.map("map", {
    crs: L.extend({}, L.CRS.Simple, { transformation: new L.Transformation(SHRINK, 0, -SHRINK, 0) }),
    minZoom: -1,
    maxZoom: 22,
    zoomSnap: 0,
    attributionControl: false,
    fadeAnimation: false,
    zoomAnimation: false,
    scrollWheelZoom: false,
  });
  const pixelsPerStep = () => SHRINK * 2 ** map.getZoom();
  // The wheel scrolls the page until the reader has clicked on the map.
  map.on("focus", () => map.scrollWheelZoom.enable()).on("blur", () => map.scrollWheelZoom.disable());

  const unshifted = (place) => place.map((steps, axis) => middle[axis] + steps * step);
  function groundPerPixel() {
    const [x, y] = unshifted([map.getCenter().lng, map.getCenter().lat]).map((length) => length / radius);
    return step / { plane: 1, mercator: Math.cosh(y), polar: 1 + (x * x + y * y) / 4 }[kind] / pixelsPerStep();
  }

  function coordinates(place) {
    const [x, y] = unshifted(place);
    if (kind === "plane") {
      const digits = Math.min(20, Math.max(0, Math.floor(-Math.log10(step * 10))));
      return data.unit === "px" ? "" : `x ${+x.toFixed(digits)}, y ${+y.toFixed(digits)}`;
    }
    const [east, north] = pole
      ? [Math.atan2(x, -pole * y), pole * (Math.PI / 2 - 2 * Math.atan(Math.hypot(x, y) / (2 * radius)))]
      : [x / radius, Math.atan(Math.sinh(y / radius))];
    const longitude = ((meridian + (east * 180) / Math.PI + 900) % 360) - 180;
    return `Latitude ${((north * 180) / Math.PI).toFixed(5)}, longitude ${longitude.toFixed(5)}`;
  }

  const ScaleBar = L.Control.extend({
    onAdd() {
      const bar = L.DomUtil.create("div", "scale-bar");
      map.on("moveend", () => {
        const perPixel = groundPerPixel();
        const power = 10 ** Math.floor(Math.log10(140 * perPixel));
        const length = power * [5, 2, 1].find((times) => times * power <= 140.001 * perPixel);
        const [amount, unit] = data.unit === "m" && length >= 1000 ? [length / 1000, "km"] : [length, data.unit];
        bar.style.width = `${length / perPixel}px`;
        bar.textContent = `${amount.toLocaleString("en", { maximumSignificantDigits: 1 })} ${unit}`;
      });
      return bar;
    },
  });

  const countries = data.land.countries.map(({ name, rings }) => ({
    name,
    rings: rings.map(unpack).map((ring) =>
      Array.from({ length: ring.length / 2 }, (_, at) =>
        [0, 1].map((axis) => (ring[2 * at + axis] * data.land.step - middle[axis]) / step),
      ),
    ),
  }));

  // One canvas for the whole view: drawn at once, at the screen's density and never stretched, and so in print too.
  const canvas = L.DomUtil.create("canvas", "", map.createPane("marks"));
  const pen = canvas.getContext("2d");
  let view;
  const toPixels = ([x, y]) => [x * view.scale - view.left, -y * view.scale - view.top];
  const trace = (line) => line.forEach((place, at) => pen[at ? "lineTo" : "moveTo"](...toPixels(place)));

  // Returns where each country's name could go, from the country that takes most of the view.
  function drawLand() {
    if (groundPerPixel() < FINEST_LAND) return [];
    Object.assign(pen, { fillStyle: data.land.fill, strokeStyle: data.land.edge });
    const names = [];
    for (const { name, rings } of countries) {
      pen.beginPath();
      rings.forEach(trace);
      pen.fill("evenodd");
      pen.stroke();
      const bounds = L.bounds(rings.flat().map(toPixels));
      const isInside = ([x, y]) => pen.isPointInPath(x * view.density, y * view.density, "evenodd");
      const inside = view.probes.filter(([x, y]) => x > bounds.min.x && x < bounds.max.x && y > bounds.min.y && y < bounds.max.y && isInside([x, y]));
      if (inside.length < 3) continue;
      const centre = [0, 1].map((axis) => inside.reduce((sum, probe) => sum + probe[axis], 0) / inside.length);
      const away = ([x, y]) => Math.hypot(x - centre[0], y - centre[1]);
      names.push({ text: name, spots: inside.sort((a, b) => away(a) - away(b)) });
    }
    return names.sort((a, b) => b.spots.length - a.spots.length);
  }

  function drawGuides() {
    pen.strokeStyle = kind === "plane" ? "#C5CED6" : "#C5CED680";
    pen.beginPath();
    for (const guide of data.guides) trace(guide.line);
    pen.stroke();
    return data.guides.filter((guide) => guide.label).map(({ label, at, beside }) => {
      const [x, y] = toPixels(at);
      const atEdge = beside ? [view.width - 22, y] : [x, view.height - 10];
      return { text: label, spots: [pole ? [x, y] : atEdge] };
    });
  }

  // Each goes to the first of its spots that no other label and no mark has taken.
  function drawLabels(labels) {
    const taken = [];
    Object.assign(pen, { font: "11px system-ui, sans-serif", textAlign: "center", textBaseline: "middle", fillStyle: QUIET });
    for (const { text, spots } of labels) {
      const half = pen.measureText(text).width / 2 + 3;
      const isFree = ([x, y]) =>
        x > half && x < view.width - half && y > 7 && y < view.height - 7 &&
        !taken.some((other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < 14);
      const isClear = ([x, y]) => [-1, -0.5, 0, 0.5, 1].every((part) => !view.marked.has(cellOf(x + part * half, y)));
      const spot = spots.find((each) => isFree(each) && isClear(each));
      if (!spot) continue;
      taken.push({ x: spot[0], y: spot[1], half });
      pen.fillText(text, ...spot);
    }
  }
  const cellOf = (x, y) => (x >> 4) * 1024 + (y >> 4);

  function drawMarks(marks, colour) {
    const { scale, left, top, width, height, dot, marked } = view;
    pen.fillStyle = pen.strokeStyle = colour;
    for (const mark of marks) {
      const x = centres[2 * mark] * scale - left;
      const y = -centres[2 * mark + 1] * scale - top;
      const side = sides[mark] * scale;
      const half = Math.max(side, dot) / 2 + 0.25;
      if (x + half < 0 || y + half < 0 || x - half > width || y - half > height) continue;
      marked.add(cellOf(x, y));
      if (!ends.length || side < 1.5 * dot) {
        pen.fillRect(x - half, y - half, 2 * half, 2 * half);
        continue;
      }
      const [first, last] = [2 * (ends[mark - 1] || 0), 2 * ends[mark] - 2];
      pen.beginPath();
      for (let at = first; at <= last; at += 2) pen.lineTo(vertices[at] * scale - left, -vertices[at + 1] * scale - top);
      pen.stroke();
      if (vertices[first] === vertices[last] && vertices[first + 1] === vertices[last + 1]) {
        // Large outlines are seen through, so that overlaps show.
        pen.globalAlpha = side > 24 ? 0.65 : 1;
        pen.fill();
        pen.globalAlpha = 1;
      }
    }
  }

  // A ring on the selected item, and a line to each of its counterparts.
  function drawSelection() {
    pen.beginPath();
    for (const [x, y] of selected.map(toPixels)) {
      pen.moveTo(...toPixels(selected[0]));
      pen.lineTo(x, y);
      pen.moveTo(x + 7, y);
      pen.arc(x, y, 7, 0, 2 * Math.PI);
    }
    Object.assign(pen, { strokeStyle: "#fff", lineWidth: 5 }).stroke();
    Object.assign(pen, { strokeStyle: INK, lineWidth: 2 }).stroke();
  }

  function draw() {
    const [{ x: width, y: height }, density] = [map.getSize(), Math.max(2, devicePixelRatio)];
    const { x: left, y: top } = map.getPixelBounds().min;
    const dot = (sides.length > 20000 ? 1.5 : sides.length > 2000 ? 3 : 6) * Math.min(1, width / 600);
    const probes = [];
    for (let x = 10; x < width && countries.length; x += 20) for (let y = 8; y < height; y += 16) probes.push([x, y]);
    view = { width, height, left, top, density, dot, probes, scale: pixelsPerStep(), marked: new Set() };
    L.DomUtil.setPosition(canvas, map.containerPointToLayerPoint([0, 0]));
    Object.assign(canvas, { width: width * density, height: height * density });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    pen.scale(density, density);
    const [names, degrees] = [drawLand(), drawGuides()];
    for (const layer of bottomUp) drawMarks(layer.marks, chosen ? PALE : layer.colour);
    if (chosen?.cut) drawMarks([...layerOf.keys()].filter((mark) => isCut(chosen, mark)), CUT);
    if (chosen) drawMarks(chosen.marks, chosen.colour === data.grey ? "#6B7280" : chosen.colour);
    drawLabels([...degrees, ...names]);
    drawSelection();
  }

  // `mark` is undefined for an item that has none of its own, and `item` for a mark whose id the page lacks.
  function select(mark, item) {
    const place = item === undefined ? centreOf(mark) : placeOf(item);
    const name = layers[layerOf[mark]]?.name;
    const lines = item === undefined ? [[element("b", {}, name)], [items.rowName(rows[mark])]] : items.describe(item);
    if (item === undefined && data.isMerged) lines.push(["This square stands for all the items in it"]);
    if (item === undefined && items.hasLeaks) lines.push(["leaks.csv has every leak"]);
    const cutFor = layers.filter((layer) => mark !== undefined && isCut(layer, mark)).map((layer) => layer.name);
    const more = cutFor.length > 5 ? ` and ${cutFor.length - 5} more` : "";
    if (cutFor.length) lines.push([`Cut from the training side of ${cutFor.slice(0, 5).join(", ")}${more}`]);
    lines.push([coordinates(place)]);
    const content = lines.filter(([first]) => first).map((line) => element("div", {}, ...line));
    map.closePopup();
    selected = [place, ...items.leaksOf(item).map((leak) => placeOf(leak.counterpart))];
    map.openPopup(element("div", {}, ...content), point(place), { offset: [0, -4], autoPanPadding: [46, 8] });
    items.showInTable(item);
    draw();
  }
  map.on("popupclose", () => ((selected = []), draw()));

  map.on("click", ({ latlng }) => {
    const reach = 8 / pixelsPerStep();
    let nearest = null;
    for (const layer of bottomUp) {
      for (const mark of layer.marks) {
        const away = Math.hypot(centres[2 * mark] - latlng.lng, centres[2 * mark + 1] - latlng.lat);
        if (away > Math.max(reach, sides[mark] / 2)) continue;
        // Under the pointer, the mark that is drawn on top is meant; beside it, the nearest.
        const isUnder = away <= Math.max(view.dot / view.scale, sides[mark] / Math.SQRT2) / 2;
        const height = layer === chosen ? layers.length + 1 : chosen && isCut(chosen, mark) ? layers.length : layer.height;
        const rank = isUnder ? height : -1;
        if (!nearest || rank > nearest.rank || (rank === nearest.rank && away <= nearest.away)) nearest = { rank, away, mark };
      }
    }
    if (nearest) select(nearest.mark, listedItems[listedMarks.indexOf(nearest.mark)]);
  });

  const usualSide = [...sides.subarray(0, 999)].sort((a, b) => a - b)[Math.min(sides.length, 999) >> 1];
  items.showOnMap = (item) => {
    const [place, mark] = [placeOf(item), listedMarks[listedItems.indexOf(item)]];
    const gaps = items.leaksOf(item).map((leak) => Math.hypot(...placeOf(leak.counterpart).map((at, axis) => at - place[axis])));
    const span = Math.max(7 * (sides[mark] ?? usualSide), 3 * Math.max(0, ...gaps)) || 2 ** 30 / 50;
    if (chosen) choose(null);
    map.setView(point(place), Math.log2(Math.min(map.getSize().x, map.getSize().y) / span / SHRINK), { animate: false });
    select(data.isMerged ? undefined : mark, item);
    map.getContainer().scrollIntoView({ block: "nearest" });
  };

  const whole = box(data.extent);
  const jump = document.getElementById("sites");
  let keepsWhole = true;
  function show(site) {
    const bounds = site ? box(data.sites[site - 1]) : whole;
    const lone = bounds.getSouthWest().equals(bounds.getNorthEast());
    map.closePopup().fitBounds(bounds, { padding: [32, 32], animate: false, maxZoom: lone ? 10 : 22 });
    keepsWhole = !site;
    if (jump) jump.value = site;
  }
  const badges = data.sites.map((corners, index) => {
    const icon = L.divIcon({ html: `${index + 1}`, className: "site", iconSize: null });
    return L.marker(box(corners).getNorthEast(), { icon, keyboard: false }).on("click", () => show(index + 1));
  });
  function placeBadges() {
    const taken = [];
    for (const badge of badges) {
      const at = map.project(badge.getLatLng());
      badge.remove();
      if (taken.some((other) => other.distanceTo(at) < 20)) continue;
      taken.push(at);
      badge.addTo(map);
    }
  }
  jump?.addEventListener("change", () => show(+jump.value));
  [...document.querySelectorAll("#by-site td:first-child")].slice(0, badges.length).forEach((cell, index) => {
    const onclick = () => (show(index + 1), map.getContainer().scrollIntoView({ block: "nearest" }));
    cell.append(element("button", { className: "link", onclick }, ...cell.childNodes));
  });

  const [keys, foldKeys] = [document.querySelectorAll("#legend button"), document.getElementById("fold-keys")];
  const key = (colour, text) => element("span", {}, element("i", { className: "swatch", style: `background:${colour}` }), text);
  function choose(layer) {
    chosen = layer;
    keys.forEach((each, index) => each.setAttribute("aria-pressed", layers[index] === chosen));
    foldKeys.hidden = !chosen?.cutSize;
    if (chosen?.cutSize) {
      const text = `cut from the training side of ${chosen.name} (${chosen.cutSize.toLocaleString("en")})`;
      foldKeys.replaceChildren(chosen.cut ? key(CUT, text) : key(PALE, `${text}, not drawn apart`), key(PALE, "other items"));
    }
    draw();
  }
  keys.forEach((each, index) => each.addEventListener("click", () => choose(chosen === layers[index] ? null : layers[index])));

  new ScaleBar({ position: "bottomleft" }).addTo(map);
  map.on("moveend", draw).on("moveend", placeBadges);
  map.on("dragstart zoomstart", () => (keepsWhole = false));
  show(0);

  // Paper has another width than the window, as has a phone that is turned: keep the same ground in view.
  function refit() {
    const [bounds, wasWhole] = [map.getBounds(), keepsWhole];
    map.invalidateSize({ animate: false });
    if (wasWhole) show(0);
    else map.fitBounds(bounds, { animate: false });
  }
  addEventListener("beforeprint", refit);
  addEventListener("afterprint", refit);
  map.on("resize", () => keepsWhole && show(0));
})();
