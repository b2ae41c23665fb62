// All that the page knows, and its talk with the server. Whatever changes it calls `changed`.

export const UNLABELLED = { id: 0, name: "Leave unlabelled", color: [20, 20, 20] };
const POLL_MS = 700;

export const store = {
  state: null, // the server's: the classes, the frames and the revision
  view: null, // the open frame's labels
  frame: decodeURIComponent(location.hash.slice(1)),
  label: null,
  tool: "click",
  pending: [], // actions that the server has yet to answer
  error: "",
  stopped: false,
};

const listeners = [];
export const onChange = (listener) => listeners.push(listener);

export function changed(fields) {
  Object.assign(store, fields);
  if (store.state) listeners.forEach((listener) => listener());
}

export const classOf = (id) => store.state.classes.find((one) => one.id === id) ?? UNLABELLED;
export const openFrame = () => store.state.frames.find((one) => one.name === store.frame);
export const address = (path, query) => `${path}?${new URLSearchParams(query)}`;

export async function request(path, options) {
  const response = await fetch(path, options).catch(() => null);
  const stopped = !response || response.status === 403;
  if (stopped !== store.stopped) changed({ stopped });
  if (stopped) throw new Error("");
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export function open(frame) {
  if (frame === store.frame) return;
  history.replaceState(null, "", `#${encodeURIComponent(frame)}`);
  changed({ frame, view: null, error: "" });
  loadView();
}

let queue = Promise.resolve();

// Sends actions in the order in which they were made. Resolves to whether this one was taken.
export function act(action) {
  changed({ pending: [...store.pending, action], error: "" });
  queue = queue.then(async () => {
    const seen = action.do === "accept" && store.view ? store.view : store.state;
    const body = JSON.stringify({ action, revision: seen.revision });
    try {
      const { state, view } = await request("act", { method: "POST", body });
      if (view && ["undo", "redo"].includes(action.do)) open(view.frame);
      if (view?.frame === store.frame) store.view = view;
      adopt(state);
      return true;
    } catch (error) {
      store.error = error.message;
      return false;
    } finally {
      changed({ pending: store.pending.slice(1) });
    }
  });
  return queue;
}

function adopt(state) {
  if (state.revision < store.state?.revision) return;
  store.state = state;
  if (store.label !== UNLABELLED.id && classOf(store.label) === UNLABELLED) {
    store.label = state.classes[0]?.id ?? null;
  }
  if (!openFrame()) open((state.frames.find((one) => !one.accepted) ?? state.frames[0]).name);
  if (store.view?.revision !== state.revision) loadView();
}

let loading = null;

async function loadView() {
  const { frame } = store;
  if (loading === frame) return;
  loading = frame;
  try {
    const view = await request(address("view", { frame }));
    if (frame === store.frame && !(view.revision < store.view?.revision)) changed({ view });
  } catch (error) {
    if (frame === store.frame) changed({ error: error.message });
  }
  if (loading === frame) loading = null;
}

// Keeps up with other tabs, and with the frames that the server has read meanwhile.
export async function poll() {
  if (!store.pending.length && !(document.hidden && store.state)) {
    const state = await request(address("state", { frame: store.frame })).catch(() => null);
    if (state && !store.pending.length) {
      adopt(state);
      changed();
    }
  }
  setTimeout(poll, POLL_MS);
}
