// The backend of a page that `structgen review` serves (see server.py).

const POLL_MS = 1500;
const STOPPED = "structgen review has stopped. Start it again, and use the page that it opens.";

class ServedBackend {
  isServed = true;
  #cursor = 0;

  /** `onChanges` gets the rows that are new or changed, and the ids of those that have gone. */
  async watch(onChanges) {
    for (; ; await pause(POLL_MS)) {
      const news = await ask(`changes/${this.#cursor}`).catch((error) => ({ error }));
      warn("server", news.error?.message);
      // What is typed now could not be stored, so nothing can be.
      byId("answer").inert = document.body.classList.toggle("stopped", Boolean(news.error));
      if (news.error) continue;
      this.#cursor = news.cursor;
      warn("table", news.warning);
      onChanges(news);
    }
  }

  document(id) {
    return ask(`documents/${id}`);
  }

  /** Gives the new `row` and a `verdict`, or else the `document` as it was changed elsewhere. */
  save({ id, stamp }, review) {
    return ask(`documents/${id}`, { stamp, review });
  }

  async search(terms) {
    return new Set(await ask("search", { terms }));
  }

  async original({ id }) {
    const original = await ask(`documents/${id}/original`);
    original.pages.forEach((page, index) => (page.address = `documents/${id}/pages/${index + 1}`));
    return original;
  }

  words({ id }) {
    return ask(`documents/${id}/words`);
  }
}

const backend = new ServedBackend();

/** The address is relative to the page's own, which holds the secret. */
async function ask(address, message) {
  const headers = { "Content-Type": "application/json" };
  const request = message && { method: "POST", headers, body: JSON.stringify(message) };
  const response = await fetch(address, request).catch(() => null);
  if (!response || response.status === 403) throw new Error(STOPPED);
  if (response.ok) return response.json();
  throw Object.assign(new Error(await response.text()), { isFinal: response.status === 404 });
}
