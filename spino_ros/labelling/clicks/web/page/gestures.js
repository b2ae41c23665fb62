// The pointer on the picture: clicks, scribbles, the brush, zooming and moving.

import { byId } from "./dom.js";
import { brushRadius, classAt, hand, isInside, pan, redraw, toShares, zoom } from "./stage.js";
import { UNLABELLED, act, changed, onChange, openFrame, store } from "./store.js";

const DRAG = 6; // pixels. A press that moves less is a click
const MAX_POINTS = 5000;
const canvas = byId("canvas"), under = byId("under");
let press = null, spaceHeld = false;

const place = (event) => [event.offsetX, event.offsetY];

export function holdSpace(held) {
  spaceHeld = held;
  showCursor();
}

function showCursor() {
  const marking = store.tool === "click" ? "crosshair" : "none";
  canvas.style.cursor = spaceHeld || openFrame().accepted ? "grab" : marking;
}

function newStroke(event) {
  const { frame, tool, label } = store, points = [toShares(place(event))];
  if (tool === "eraser") return { do: "brush", frame, label: null, points, radius: brushRadius() };
  if (tool === "brush") return { do: "brush", frame, label, points, radius: brushRadius() };
  return { do: "click", frame, label, points, extend: event.shiftKey };
}

canvas.onpointerdown = (event) => {
  if (!store.state) return;
  canvas.setPointerCapture(event.pointerId);
  press = { start: place(event), dragged: false };
  hand.at = place(event);
  const marks = event.button === 0 && !spaceHeld && !openFrame().accepted;
  hand.stroke = marks && store.label !== null ? newStroke(event) : null;
  redraw();
};

canvas.onpointermove = (event) => {
  const [x, y] = place(event);
  if (press) {
    press.dragged ||= Math.hypot(x - press.start[0], y - press.start[1]) > DRAG;
    if (!hand.stroke) pan(x - hand.at[0], y - hand.at[1]);
    else if (press.dragged || hand.stroke.radius) hand.stroke.points.push(toShares([x, y]));
  }
  hand.at = [x, y];
  const found = press ? null : classAt(toShares(hand.at));
  under.textContent = found && found !== UNLABELLED ? found.name : "";
  Object.assign(under.style, { left: `${x + 14}px`, top: `${y + 14}px` });
  redraw();
};

canvas.onpointerup = (event) => {
  const { stroke } = hand, clicked = press && !press.dragged;
  hand.stroke = press = null;
  under.textContent = "";
  if (stroke) send(stroke);
  else if (clicked && event.button === 2) {
    changed({ label: classAt(toShares(place(event)))?.id ?? store.label });
  } else if (clicked && event.button === 0 && !spaceHeld) {
    if (store.label === null) byId("new-class").elements.name.focus();
    const why = store.label === null ? "Name a class first." : "Reopen the frame to change it.";
    changed({ error: why });
  }
  redraw();
};

// Off the picture, a scribble says nothing, and a brush runs along the edge.
function send(stroke) {
  if (!stroke.points.some(isInside)) return;
  const onEdge = (point) => point.map((share) => +Math.max(0, Math.min(1, share)).toFixed(5));
  const points = stroke.points.filter((point) => stroke.radius || isInside(point)).map(onEdge);
  const step = Math.ceil(points.length / MAX_POINTS);
  act({ ...stroke, points: points.filter((_, index) => index % step === 0) });
}

canvas.onpointerleave = canvas.onpointercancel = () => {
  hand.at = hand.stroke = press = null;
  under.textContent = "";
  redraw();
};
canvas.oncontextmenu = (event) => event.preventDefault();
canvas.onwheel = (event) => {
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 400)), place(event)); // Ctrl is a pinch
};
onChange(showCursor);
