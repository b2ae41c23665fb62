// The line above the picture, which says what to do next.

import { byId, element } from "./dom.js";
import { UNLABELLED, classOf, onChange, openFrame, store } from "./store.js";

const bold = (text) => element("b", {}, text);
const quoted = (path) => (/^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`);

function advice() {
  const { classes, frames, folder } = store.state, chosen = classOf(store.label);
  const name = bold(chosen.name);
  if (frames.every((frame) => frame.accepted)) {
    const command = element("code", {}, `spino learn ${quoted(folder)} SOURCE -o MODEL`);
    return [bold("All frames are accepted and saved."), " Stop the tool with Ctrl-C, and run ", command];
  }
  if (openFrame().accepted) return [bold("Accepted."), " Clicks in other frames no longer change this one."];
  if (!classes.length) return [bold("Name a class"), " on the left: something that your robot should see."];
  if (store.tool === "eraser") return ["Rub over your clicks, outlines or paint to take them back."];
  if (store.tool === "brush") {
    return ["Paint ", chosen === UNLABELLED ? "what should have no class" : name, ". The brush changes only what it covers."];
  }
  if (chosen === UNLABELLED) return ["Click or scribble on what is of ", bold("none of your classes"), "."];
  if (chosen.is_thing) {
    return ["Click once on each ", name, ". Shift+click adds a missing part, a drag joins parts, and a click with a stuff class cuts."];
  }
  if (!store.view?.dots.length && !store.view?.segments.length) {
    return ["Click or scribble on ", name, ". All frames fill in with what looks like it."];
  }
  if (classes.length === 1) {
    return ["Click on more ", name, ", or add the next class. Where it spills over, click with ", bold(UNLABELLED.name), "."];
  }
  return ["Click on ", name, " wherever it has another colour. The ring marks the least sure place. Once all is right, accept the frame."];
}

onChange(() => {
  const line = element("span", {}, ...advice());
  if (line.textContent !== byId("coach").textContent) byId("coach").replaceChildren(line);
});
