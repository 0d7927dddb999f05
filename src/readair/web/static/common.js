// DOM, upload and download helpers that both views use.
const OBJECT_URL_LIFETIME_MS = 60_000;

const controllersByStatusElement = new WeakMap();

/** Returns the element with this id. */
export function getElement(id) {
  return document.getElementById(id);
}

/** Creates an element. A child that is a string becomes a text node, and is never parsed as HTML. */
export function createElement(tagName, properties, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

/** Formats a count with its noun, such as "1 turn" or "1,200 turns". */
export function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Posts `file` and the non-empty `fields`, as `postForm` does. */
export function uploadFile(path, file, fields = {}) {
  return postForm(path, { file, ...fields });
}

/** Posts the non-empty `fields` as a form. Resolves to the response, or rejects with a user-facing error. */
export async function postForm(path, fields, signal) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    if (value) body.append(name, value);
  }
  const apiKey = getElement("api-key").value;
  const headers = apiKey ? { Authorization: `Bearer ${apiKey}` } : {};
  const response = await fetch(path, { method: "POST", body, headers, signal }).catch(() => {
    throw new Error("The server did not respond. Check that it is running, and that the file is under 32 MB.");
  });
  if (response.status === 401) {
    getElement("api-key-row").hidden = false;
    throw new Error("Enter this server's API key above, and try again.");
  }
  if (!response.ok) {
    const errorBody = await response.json().catch(() => null);
    throw new Error(errorBody?.detail ?? response.statusText);
  }
  return response;
}

/** Replaces the content of `statusElement` with an error message. */
export function showError(statusElement, message) {
  statusElement.replaceChildren(createElement("p", { className: "error", role: "alert" }, `Error: ${message}`));
}

/** Aborts the action that `runWithStatus` is running in `statusElement`, and empties the element. */
export function clearStatus(statusElement) {
  controllersByStatusElement.get(statusElement)?.abort();
  statusElement.replaceChildren();
}

/**
 * Shows a progress indicator in `statusElement` while `action` runs, then the messages that it returns or its error.
 * `action` receives a function that returns false once a later call with the same element has superseded this one,
 * and a job: `{signal, showProgress(completedCount, totalCount)}`, whose signal is aborted at that moment.
 */
export async function runWithStatus(statusElement, description, action) {
  clearStatus(statusElement);
  const controller = new AbortController();
  controllersByStatusElement.set(statusElement, controller);
  const bar = createElement("progress", { ariaLabel: description });
  // A screen reader would otherwise announce every count.
  const counter = createElement("span", { ariaLive: "off" });
  const indicator = createElement("p", {}, bar, ` ${description}… `, counter);
  const isCurrent = () => indicator.isConnected;
  const showProgress = (completedCount, totalCount) => {
    Object.assign(bar, { max: totalCount, value: completedCount });
    counter.textContent = `${completedCount.toLocaleString("en")} of ${formatCount(totalCount, "turn")}`;
  };
  statusElement.replaceChildren(indicator);
  try {
    const uniqueMessages = new Set(await action(isCurrent, { signal: controller.signal, showProgress }));
    const notes = [...uniqueMessages].map((message) => createElement("p", { className: "note" }, message));
    if (isCurrent()) statusElement.replaceChildren(...notes);
  } catch (error) {
    if (isCurrent()) showError(statusElement, error.message);
  }
}

/** Saves the body of `response` as a download. */
export async function downloadResponse(response, fileName) {
  const link = createElement("a", { href: URL.createObjectURL(await response.blob()), download: fileName });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), OBJECT_URL_LIFETIME_MS);
}

/** Returns `fileName` without its extension. */
export function removeExtension(fileName) {
  return fileName.replace(/\.\w+$/, "");
}

/** Calls `listener` with the files that the user selects as its arguments, even if they are the same again. */
export function addFileListener(input, listener) {
  input.onchange = () => {
    if (input.files.length) listener(...input.files);
    input.value = "";
  };
}
