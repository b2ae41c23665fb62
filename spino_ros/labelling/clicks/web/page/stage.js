// Drawing the open frame at its zoom: the picture, its labels, the clicks and the hint.

import { byId, element } from "./dom.js";
import { drawBorders, drawFill, idMap } from "./overlay.js";
import { address, classOf, onChange, store } from "./store.js";

const MARGIN = 12, MAX_ZOOM = 24, HINT_COLOR = "#f2b84b";
const canvas = byId("canvas"), context = canvas.getContext("2d");
const fill = element("canvas"), borders = element("canvas");
let picture = new Image(), shown = {}, ids = null, scheduled = false;
let box = { x: 0, y: 0, width: 1, height: 1 }; // where the picture lies on the canvas

// What the pointer is doing, which gestures.js keeps up to date.
export const hand = { at: null, stroke: null, bare: false };

export const toShares = ([x, y]) => [(x - box.x) / box.width, (y - box.y) / box.height];
const toCanvas = ([x, y]) => [box.x + x * box.width, box.y + y * box.height];
export const isInside = (point) => point.every((share) => share >= 0 && share < 1);
export const brushRadius = () => Math.min(1, byId("size").value / box.width);

export function classAt([x, y]) {
  const { view } = store;
  if (!view || !isInside([x, y])) return null;
  const id = ids[Math.floor(y * view.height) * view.width + Math.floor(x * view.width)];
  return classOf(view.segments[id - 1]?.[0]);
}

function fittedWidth() {
  const [across, down] = [canvas.clientWidth - 2 * MARGIN, canvas.clientHeight - 2 * MARGIN];
  return Math.min(across, (down * picture.width) / picture.height);
}

export function fit() {
  if (!picture.width) return;
  const width = fittedWidth(), height = (width * picture.height) / picture.width;
  box = { x: (canvas.clientWidth - width) / 2, y: (canvas.clientHeight - height) / 2, width, height };
  redraw();
}

export function zoom(factor, [x, y] = [canvas.clientWidth / 2, canvas.clientHeight / 2]) {
  if (!(box.width * factor > fittedWidth())) return fit();
  factor = Math.min(factor, (MAX_ZOOM * fittedWidth()) / box.width);
  box.width *= factor;
  box.height *= factor;
  pan((x - box.x) * (1 - factor), (y - box.y) * (1 - factor));
}

// The picture always covers the middle, so that it cannot get lost.
export function pan(across, down) {
  const keep = (start, length, middle) => Math.min(middle, Math.max(middle - length, start));
  box.x = keep(box.x + across, box.width, canvas.clientWidth / 2);
  box.y = keep(box.y + down, box.height, canvas.clientHeight / 2);
  redraw();
}

export function redraw() {
  if (!scheduled) requestAnimationFrame(draw);
  scheduled = true;
}

function draw() {
  scheduled = false;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.lineCap = context.lineJoin = "round";
  if (!picture.width) return;
  layer(picture, 1);
  if (store.view && !hand.bare) {
    layer(fill, byId("opacity").value / 100);
    layer(borders, 0.85);
    for (const [x, y, label] of store.view.dots) dot([x, y], label);
    if (store.view.hint && store.tool === "click") hint(store.view.hint);
  }
  for (const mark of [...store.pending, hand.stroke]) {
    if (mark?.points && mark.frame === store.frame) stroke(mark);
  }
  if (hand.at && store.tool !== "click") ring(hand.at, +byId("size").value, "white");
  canvas.dataset.revision = store.view?.revision ?? "";
}

function layer(image, opacity) {
  context.globalAlpha = opacity;
  context.drawImage(image, box.x, box.y, box.width, box.height);
  context.globalAlpha = 1;
}

function ring([x, y], radius, color, width = 1.5) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  for (const [strokeStyle, lineWidth] of [["#000a", width + 2], [color, width]]) {
    Object.assign(context, { strokeStyle, lineWidth }).stroke();
  }
}

function dot(point, label) {
  ring(toCanvas(point), 4, "white", 2.5);
  context.fillStyle = `rgb(${classOf(label).color})`;
  context.fill();
}

function hint(point) {
  const [x, y] = toCanvas(point);
  ring([x, y], 15, HINT_COLOR, 3);
  Object.assign(context, { font: "bold 13px system-ui", textAlign: "center", lineWidth: 3 });
  Object.assign(context, { strokeStyle: "#000", fillStyle: HINT_COLOR });
  const inside = Math.max(box.x + 50, Math.min(box.x + box.width - 50, x));
  const words = ["What is this?", inside, y < 50 ? y + 34 : y - 24];
  context.strokeText(...words);
  context.fillText(...words);
}

function stroke({ points, label, radius }) {
  context.beginPath();
  for (const point of [points[0], ...points]) context.lineTo(...toCanvas(point));
  context.strokeStyle = label === null ? "#fff8" : `rgb(${classOf(label).color})`;
  context.lineWidth = radius ? 2 * radius * box.width : 4;
  context.stroke();
  if (!radius) dot(points[0], label);
}

onChange(() => {
  const { frame, view } = store;
  if (frame !== shown.frame) {
    picture = Object.assign(new Image(), { onload: fit, src: address("picture", { frame }) });
  }
  if (view && view !== shown.view) {
    ids = idMap(view);
    drawFill(fill, view);
    drawBorders(borders, view, ids);
  }
  shown = { frame, view };
  redraw();
});
new ResizeObserver(fit).observe(canvas);
