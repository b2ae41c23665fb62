// A view's labels as pictures: each segment in its class's colour, and the borders between them.

import { classOf } from "./store.js";

const TINT = 36; // of 255: how far one thing's colour departs from its class's
const WHITE = 0xffffffff;

export function idMap(view) {
  const ids = new Uint16Array(view.width * view.height);
  view.ids.forEach((id, run) => ids.fill(id, view.starts[run], view.starts[run + 1]));
  return ids;
}

export function drawFill(canvas, view) {
  const colors = [0, ...view.segments.map(segmentColor)];
  draw(canvas, view, (pixels) =>
    view.ids.forEach((id, run) => pixels.fill(colors[id], view.starts[run], view.starts[run + 1])),
  );
}

// Things get white borders, which show whether two are parted. Stuff gets its own colour.
export function drawBorders(canvas, view, ids) {
  const colors = [0, ...view.segments.map((one) => (one[1] ? WHITE : segmentColor(one)))];
  draw(canvas, view, (pixels) => {
    const mark = (one, other) => {
      pixels[one] = colors[ids[one]];
      pixels[other] = colors[ids[other]];
    };
    for (const start of view.starts) if (start % view.width) mark(start, start - 1);
    for (let at = view.width; at < ids.length; at++) {
      if (ids[at] !== ids[at - view.width]) mark(at, at - view.width);
    }
  });
}

function segmentColor([label, instance]) {
  const [red, green, blue] = classOf(label).color.map((level, channel) => {
    const shift = instance ? TINT * Math.sin(instance * (2.4 + channel)) : 0;
    return Math.max(0, Math.min(255, level + shift));
  });
  return (255 << 24) | (blue << 16) | (green << 8) | red;
}

function draw(canvas, { width, height }, paint) {
  const image = new ImageData(width, height);
  paint(new Uint32Array(image.data.buffer));
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(image, 0, 0);
}
