// The toolbar and the keys.

import { choose, classWithKey, stepClass } from "./classes.js";
import "./coach.js";
import { byId } from "./dom.js";
import { holdSpace } from "./gestures.js";
import { fit, hand, redraw, zoom } from "./stage.js";
import { act, changed, classOf, onChange, open, openFrame, poll, store } from "./store.js";
import "./strip.js";

const ZOOM = 1.4;

function stepFrame(step) {
  const { frames } = store.state;
  open(frames.at((frames.indexOf(openFrame()) + step) % frames.length).name);
}

async function accept() {
  const { frame } = store;
  if (byId("accept").disabled || openFrame().accepted) return;
  if (!(await act({ do: "accept", frame })) || frame !== store.frame) return;
  const { frames } = store.state, at = frames.indexOf(openFrame());
  const next = [...frames.slice(at), ...frames].find((one) => !one.accepted);
  if (next) open(next.name);
}

function resizeBrush(step) {
  byId("size").stepUp(step);
  redraw();
}

function hold(key, held) {
  if (key === " ") holdSpace(held);
  if (key === "h") hand.bare = held;
  redraw();
}

const KEYS = {
  c: () => changed({ tool: "click" }),
  b: () => changed({ tool: "brush" }),
  e: () => changed({ tool: "eraser" }),
  n: () => byId("new-class").elements.name.focus(),
  f: fit,
  h: () => hold("h", true),
  " ": () => hold(" ", true),
  "+": () => zoom(ZOOM),
  "=": () => zoom(ZOOM),
  "-": () => zoom(1 / ZOOM),
  "[": () => resizeBrush(-3),
  "]": () => resizeBrush(3),
  "?": () => byId("keys").showModal(),
  arrowleft: () => stepFrame(-1),
  arrowright: () => stepFrame(1),
  arrowup: () => stepClass(-1),
  arrowdown: () => stepClass(1),
  enter: accept,
};

function commandFor(event) {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey) {
    return { z: () => byId(event.shiftKey ? "redo" : "undo").click(), y: () => byId("redo").click() }[key];
  }
  if (event.altKey || (event.target.matches("button") && ["enter", " "].includes(key))) return null;
  if (key === "enter" && event.repeat) return null; // a held key must not accept unseen frames
  const category = store.label !== null && key.length === 1 && classWithKey(key);
  return category ? () => choose(category.id) : KEYS[key];
}

onkeydown = (event) => {
  const typing = event.target.matches("input") || document.querySelector("dialog[open]");
  const command = store.state && !typing && commandFor(event);
  if (command) {
    event.preventDefault();
    command();
  }
};
onkeyup = (event) => hold(event.key.toLowerCase(), false);
onblur = () => [" ", "h"].forEach((key) => hold(key, false));
// After the mouse has used a control, the keys are the picture's again.
onclick = (event) => event.detail && event.target.closest("button, [type=range]")?.blur();

for (const button of byId("tools").children) button.onclick = () => changed({ tool: button.dataset.tool });
byId("undo").onclick = () => act({ do: "undo" });
byId("redo").onclick = () => act({ do: "redo" });
byId("zoom-in").onclick = KEYS["+"];
byId("zoom-out").onclick = KEYS["-"];
byId("fit").onclick = fit;
byId("help").onclick = KEYS["?"];
byId("opacity").oninput = redraw;
byId("accept").onclick = () => (openFrame().accepted ? act({ do: "reopen", frame: store.frame }) : accept());

function waitingFor(action) {
  if (!store.view) return "Reading the frame…";
  const first = action?.do === "click" && classOf(action.label).is_thing && !openFrame().ready_for_things;
  return first ? "Looking for this frame's things. Only the first click waits…" : "Working…";
}

onChange(() => {
  const { state, view, pending, error, stopped } = store, { accepted } = openFrame();
  for (const button of byId("tools").children) button.ariaPressed = button.dataset.tool === store.tool;
  byId("size").disabled = store.tool === "click";
  byId("undo").disabled = !state.can_undo;
  byId("redo").disabled = !state.can_redo;
  const done = state.frames.filter((frame) => frame.accepted).length;
  byId("progress").textContent = `${done} of ${state.frames.length} accepted`;
  byId("accept").textContent = accepted ? "Reopen frame" : "Accept frame (Enter)";
  byId("accept").className = accepted ? "" : "primary";
  const begun = view?.segments.length || state.frames.some((frame) => frame.marks);
  byId("accept").disabled = !accepted && !(view && begun);
  byId("waiting").hidden = Boolean(error || (view && !pending.length));
  byId("waiting").textContent = waitingFor(pending[0]);
  Object.assign(byId("error"), { textContent: error, hidden: !error });
  byId("stopped")[stopped ? "showModal" : "close"]();
  document.title = `${store.frame} · spino label`;
});
poll();
