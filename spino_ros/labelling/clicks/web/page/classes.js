// The list of classes: choosing, adding, renaming, recolouring, merging and deleting.

import { byId, element } from "./dom.js";
import { UNLABELLED, act, changed, onChange, store } from "./store.js";

const KEYS = "123456789qwrtyuiopasdgjkl"; // no tool has any of these
const adding = byId("new-class"), dialog = byId("edit");
let shown = "";

const toHex = (color) => `#${color.map((level) => level.toString(16).padStart(2, "0")).join("")}`;
const fromHex = (text) => text.match(/\w\w/g).map((pair) => parseInt(pair, 16));

export function choose(label) {
  changed({ label, tool: store.tool === "eraser" ? "click" : store.tool, error: "" });
}

export function classWithKey(key) {
  return key === "0" ? UNLABELLED : store.state.classes[KEYS.indexOf(key)];
}

export function stepClass(step) {
  const ids = [...store.state.classes, UNLABELLED].map((one) => one.id);
  if (store.label !== null) choose(ids.at((ids.indexOf(store.label) + step) % ids.length));
}

function row(category, key = "") {
  const swatch = element("i");
  swatch.style.background = toHex(category.color);
  const button = element(
    "button",
    { className: "choose", title: category.name, onclick: () => choose(category.id) },
    element("kbd", {}, key.toUpperCase()),
    swatch,
    element("span", { className: "name" }, category.name),
    element("small", {}, category.is_thing ? "thing" : ""),
  );
  const item = element("li", {}, button);
  item.dataset.id = category.id;
  if (category !== UNLABELLED) {
    const title = "Rename, recolour, merge or delete";
    item.append(element("button", { className: "edit", title, onclick: () => edit(category) }, "Edit"));
  }
  return item;
}

function edit({ id, name, color, is_thing }) {
  const fields = dialog.querySelector("form").elements;
  const others = store.state.classes.filter((other) => other.id !== id);
  fields.name.value = name;
  fields.color.value = toHex(color);
  fields.kind.value = is_thing ? "thing" : "stuff";
  fields.into.replaceChildren(
    new Option("Do not merge", ""),
    ...others.map((other) => new Option(other.name, other.id)),
  );
  dialog.onsubmit = ({ submitter }) => {
    if (submitter.value === "delete") act({ do: "merge", label: id, into: UNLABELLED.id });
    if (submitter.value !== "save") return;
    if (fields.into.value) return act({ do: "merge", label: id, into: +fields.into.value });
    const looks = { name: fields.name.value, color: fromHex(fields.color.value) };
    act({ do: "define", id, is_thing: fields.kind.value === "thing", ...looks });
  };
  dialog.showModal();
}

adding.onsubmit = async (event) => {
  event.preventDefault();
  const name = adding.elements.name.value;
  adding.reset();
  document.activeElement.blur();
  if (await act({ do: "define", name, is_thing: event.submitter.name === "thing" })) {
    choose(store.state.classes.at(-1).id);
  }
};

adding.onkeydown = (event) => {
  if (event.key === "Escape") event.target.blur();
  if (event.key === "Enter" && event.shiftKey) {
    event.preventDefault();
    adding.requestSubmit(adding.elements.thing);
  }
};

onChange(() => {
  const { classes } = store.state, list = byId("classes");
  if (shown !== JSON.stringify(classes)) {
    shown = JSON.stringify(classes);
    list.replaceChildren(...classes.map((one, index) => row(one, KEYS[index])));
    if (classes.length) list.append(row(UNLABELLED, "0"));
    else adding.elements.name.focus();
  }
  for (const item of list.children) {
    const current = String(+item.dataset.id === store.label);
    if (current === "true" && item.ariaCurrent !== current) item.scrollIntoView({ block: "nearest" });
    item.ariaCurrent = current;
  }
});
