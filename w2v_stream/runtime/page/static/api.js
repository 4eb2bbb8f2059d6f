// Requests to the server. The key travels in a header, and is kept for this tab alone.

const PATIENCE_MS = 20_000;

export const key = {
  get: () => sessionStorage.getItem("key"),
  set: (value) => sessionStorage.setItem("key", value),
  forget: () => sessionStorage.removeItem("key"),
};

/** `status` is 0 if there was no answer. */
class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const get = (path, query = {}) => ask(`${path}?${new URLSearchParams(query)}`, {});

export const post = (path, body) => ask(path, { method: "POST", body: JSON.stringify(body) });

async function ask(url, options) {
  // A header holds bytes, and the server reads them as UTF-8.
  const bearer = String.fromCharCode(...new TextEncoder().encode(`Bearer ${key.get()}`));
  let response, answer;
  try {
    const headers = key.get() ? { authorization: bearer } : {};
    response = await fetch(url, { ...options, headers, signal: AbortSignal.timeout(PATIENCE_MS) });
    answer = await response.json();
  } catch {
    throw new Refusal(0, "The API does not answer.");
  }
  if (!response.ok) throw new Refusal(response.status, sentence(answer.error ?? `status ${response.status}`));
  return answer;
}

const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

/** Gives a function that calls `load`, and then `show` or `fail`, unless it has been called again meanwhile. */
export function latest(load, show, fail) {
  let calls = 0;
  return async () => {
    const call = ++calls;
    const next = await load().then(
      (answer) => () => show(answer),
      (error) => () => fail(error),
    );
    if (call === calls) next();
  };
}
