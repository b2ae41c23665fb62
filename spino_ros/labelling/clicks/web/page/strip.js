// The strip of frames: their labels as they fill in, which are done, and which needs a click most.

import { byId, element } from "./dom.js";
import { drawFill } from "./overlay.js";
import { address, onChange, open, request, store } from "./store.js";

const SIDE = 300, CALM_MS = 150; // the open frame comes first, so the others wait for a pause
const tiles = new Map(), small = element("canvas");
let timer, refreshing = false;

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) tiles.get(target.title).visible = isIntersecting;
  refresh();
});

function newTile(name) {
  const src = address("picture", { frame: name, side: SIDE });
  const canvas = element("canvas"), caption = element("small");
  const picture = element("img", { loading: "lazy", alt: "", src });
  const button = element("button", { title: name, onclick: () => open(name) }, picture, canvas, caption);
  byId("frames").append(button);
  watcher.observe(button);
  return { button, canvas, caption, revision: -1, doubt: 0, visible: false };
}

function paint(view) {
  const tile = tiles.get(view.frame), { canvas } = tile;
  drawFill(small, view);
  Object.assign(canvas, { width: SIDE, height: (SIDE * view.height) / view.width });
  canvas.getContext("2d").drawImage(small, 0, 0, canvas.width, canvas.height);
  Object.assign(tile, { revision: view.revision, doubt: view.doubt });
}

function isStale({ name, ready, accepted }) {
  const { visible, revision } = tiles.get(name);
  return visible && (ready || accepted) && revision !== store.state.revision;
}

async function refresh() {
  const age = ({ name }) => store.state.revision - tiles.get(name).revision;
  const frame = store.state.frames.filter(isStale).sort((one, other) => age(other) - age(one))[0]?.name;
  if (!frame || refreshing || store.pending.length || !store.view) return;
  refreshing = true;
  try {
    const current = store.view.frame === frame && store.view.revision === store.state.revision;
    const view = current ? store.view : await request(address("view", { frame }));
    paint(view);
    if (view.revision === store.state.revision) timer = setTimeout(refresh);
  } catch {
    // The open frame reports what is wrong.
  }
  refreshing = false;
  describe();
}

function describe() {
  const left = store.state.frames.filter((frame) => !frame.accepted);
  const most = Math.max(...left.map((frame) => tiles.get(frame.name).doubt));
  store.state.frames.forEach(({ name, accepted, ready, marks }, index) => {
    const { button, caption, doubt } = tiles.get(name);
    const neediest = !accepted && left.length > 1 && doubt > 0 && doubt === most;
    let status = marks ? `${marks} click${marks > 1 ? "s" : ""}` : "to do";
    if (!ready) status = "waiting";
    if (neediest) status = "least sure";
    if (accepted) status = "accepted";
    caption.textContent = `${index + 1} · ${status}`;
    button.className = accepted ? "accepted" : neediest ? "neediest" : "";
    const current = String(name === store.frame);
    if (current === "true" && button.ariaCurrent !== current) button.scrollIntoView();
    button.ariaCurrent = current;
  });
}

onChange(() => {
  for (const { name } of store.state.frames) if (!tiles.has(name)) tiles.set(name, newTile(name));
  describe();
  clearTimeout(timer);
  timer = setTimeout(refresh, CALM_MS);
});
