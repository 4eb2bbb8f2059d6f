// What the panels share. The chosen item and the session live in the address, so links and the Back button work.

const LONGEST_SESSION = 50;
const events = new EventTarget();

export const state = {
  item: null,
  session: [],
  similar: [], // ids, for the map to mark
  recommended: [],
  generation: null, // the one served
  titles: [], // the attributes that may serve as an item's title
};

/** "item", "session", "marks", "theme", and "refresh": there may be newer answers. */
export const on = (name, listener) => events.addEventListener(name, () => listener());

export const announce = (name) => events.dispatchEvent(new Event(name));

/** Choosing the same item again also brings it back into view. */
export const choose = (item) => (item === state.item ? announce("item") : go(item, state.session));

export const setSession = (session) => go(state.item, session);

export const visit = (item) => setSession([...state.session, item]);

export function mark(name, items) {
  const ids = items.map((item) => item.id);
  if (isSame(ids, state[name])) return;
  state[name] = ids;
  announce("marks");
}

function go(item, session) {
  const address = new URLSearchParams(item === null ? {} : { item });
  for (const id of session.slice(-LONGEST_SESSION)) address.append("session", id);
  // The page chooses the first item itself, which is no step to go back over.
  history[state.item === null ? "replaceState" : "pushState"](null, "", `#${address}`);
  readAddress();
}

function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const [item, session] = [address.get("item"), address.getAll("session").slice(-LONGEST_SESSION)];
  const changed = [item !== state.item && "item", !isSame(session, state.session) && "session"];
  Object.assign(state, { item, session });
  changed.filter(Boolean).forEach(announce);
}

const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

addEventListener("hashchange", readAddress);
readAddress();
