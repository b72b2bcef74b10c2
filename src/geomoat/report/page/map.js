// The map: Leaflet pans and zooms over a flat sheet, and canvas tiles draw the marks.
(() => {
  "use strict";
  const data = JSON.parse(document.getElementById("map-data").textContent);
  const unpack = (text) => new Int32Array(Uint8Array.from(atob(text || ""), (c) => c.charCodeAt(0)).buffer);
  const [centres, sides, vertices, ends] = [data.centres, data.sides, data.vertices, data.ends].map(unpack);
  const layers = data.layers.map((layer) => ({ ...layer, marks: unpack(layer.marks), cut: unpack(layer.cut) }));
  const bottomUp = [...layers].sort((a, b) => a.height - b.height);
  const point = ([x, y]) => L.latLng(y, x);
  const box = (corners) => L.latLngBounds(corners.map(point));
  const dot = sides.length > 20000 ? 1.5 : sides.length > 2000 ? 3 : 6;
  let chosen = null;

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
  // The wheel scrolls the page until the reader has clicked on the map.
  map.on("focus", () => map.scrollWheelZoom.enable()).on("blur", () => map.scrollWheelZoom.disable());

  function groundPerStep({ lng, lat }) {
    const { kind, radius, middle, step } = data.projection;
    const [x, y] = [(middle[0] + lng * step) / radius, (middle[1] + lat * step) / radius];
    return step / { plane: 1, mercator: Math.cosh(y), polar: 1 + (x * x + y * y) / 4 }[kind];
  }

  const ScaleBar = L.Control.extend({
    onAdd() {
      const bar = L.DomUtil.create("div", "scale-bar");
      map.on("moveend", () => {
        const perPixel = groundPerStep(map.getCenter()) / (SHRINK * 2 ** map.getZoom());
        const power = 10 ** Math.floor(Math.log10(140 * perPixel));
        const length = power * [5, 2, 1].find((times) => times * power <= 140.001 * perPixel);
        const [amount, unit] = data.unit === "m" && length >= 1000 ? [length / 1000, "km"] : [length, data.unit];
        bar.style.width = `${length / perPixel}px`;
        bar.textContent = `${amount.toLocaleString("en", { maximumSignificantDigits: 1 })} ${unit}`;
      });
      return bar;
    },
  });

  function drawMarks(pen, marks, colour, scale, left, top, size) {
    pen.fillStyle = pen.strokeStyle = colour;
    const opacity = pen.globalAlpha;
    for (const mark of marks) {
      const x = centres[2 * mark] * scale - left;
      const y = -centres[2 * mark + 1] * scale - top;
      const side = sides[mark] * scale;
      const half = Math.max(side, dot) / 2 + 0.25;
      if (x + half < 0 || y + half < 0 || x - half > size || y - half > size) continue;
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
        pen.globalAlpha = opacity * (side > 24 ? 0.65 : 1);
        pen.fill();
        pen.globalAlpha = opacity;
      }
    }
  }

  // One canvas for the whole view: drawn at once, at the screen's density and never stretched, and so in print too.
  const canvas = L.DomUtil.create("canvas", "", map.createPane("marks"));
  function draw() {
    const [view, density] = [map.getSize(), Math.max(2, devicePixelRatio)];
    const { x: left, y: top } = map.getPixelBounds().min;
    L.DomUtil.setPosition(canvas, map.containerPointToLayerPoint([0, 0]));
    Object.assign(canvas, { width: view.x * density, height: view.y * density });
    Object.assign(canvas.style, { width: `${view.x}px`, height: `${view.y}px` });
    const pen = canvas.getContext("2d");
    pen.scale(density, density);
    const paint = (marks, colour) =>
      drawMarks(pen, marks, colour, SHRINK * 2 ** map.getZoom(), left, top, Math.max(view.x, view.y));
    for (const layer of bottomUp) paint(layer.marks, chosen ? "#E3EBF1" : layer.colour);
    if (chosen) {
      paint(chosen.cut, "#9AA0A6");
      paint(chosen.marks, chosen.colour === data.grey ? "#6B7280" : chosen.colour);
    }
  }

  function identify({ latlng }) {
    const reach = 8 / (SHRINK * 2 ** map.getZoom());
    let nearest = null;
    for (const layer of chosen ? [chosen] : bottomUp) {
      for (const mark of layer.marks) {
        const away = Math.hypot(centres[2 * mark] - latlng.lng, centres[2 * mark + 1] - latlng.lat);
        if (away <= Math.max(reach, sides[mark] / 2) && !(nearest?.away < away)) nearest = { away, mark, layer };
      }
    }
    if (!nearest) return;
    const text = document.createElement("span");
    text.textContent = `${data.ids[nearest.mark]} (${nearest.layer.name})`;
    map.openPopup(text, latlng, { closeButton: false });
  }

  const label = (at, text, className) =>
    L.marker(at, { icon: L.divIcon({ html: text, className, iconSize: null }), keyboard: false });
  for (const guide of data.guides) {
    L.polyline(guide.line.map(point), { color: "#C5CED6", weight: 1, interactive: false }).addTo(map);
    if (guide.label) label(point(guide.at), `<span>${guide.label}</span>`, guide.beside ? "guide beside" : "guide").addTo(map);
  }

  const whole = box(data.extent);
  const jump = document.getElementById("sites");
  function show(site) {
    const bounds = site ? box(data.sites[site - 1]) : whole;
    const lone = bounds.getSouthWest().equals(bounds.getNorthEast());
    const margin = data.guides.length && !site ? 52 : 32;
    map.fitBounds(bounds, { padding: [margin, margin], animate: false, maxZoom: lone ? 10 : 22 });
    if (jump) jump.value = site;
  }
  const badges = data.sites.map((corners, index) =>
    label(box(corners).getNorthEast(), `${index + 1}`, "site").on("click", () => show(index + 1)),
  );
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

  const keys = [...document.querySelectorAll("#legend button")];
  keys.forEach((key, index) =>
    key.addEventListener("click", () => {
      chosen = chosen === layers[index] ? null : layers[index];
      keys.forEach((each, other) => each.setAttribute("aria-pressed", layers[other] === chosen));
      draw();
    }),
  );

  new ScaleBar({ position: "bottomleft" }).addTo(map);
  map.on("moveend", draw).on("moveend", placeBadges);
  if (data.ids) map.on("click", identify);
  show(0);

  // Paper has another width than the window: keep the same ground in view.
  let seen = map.getBounds();
  map.on("moveend", () => matchMedia("print").matches || (seen = map.getBounds()));
  matchMedia("print").addEventListener("change", () => {
    const before = seen;
    map.invalidateSize({ animate: false }).fitBounds(before, { animate: false });
  });
})();
