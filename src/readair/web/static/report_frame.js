// The iframe that shows the report. It is sandboxed, so its links to turns arrive as messages.
import { getElement } from "./common.js";

const frame = getElement("report");

/** Shows the report `html`. */
export function showReport(html) {
  frame.srcdoc = html;
  frame.hidden = false;
}

/** Removes the report. */
export function clearReport() {
  frame.hidden = true;
  frame.removeAttribute("srcdoc");
}

/** Calls `listener` with a conversation's index and a turn's number when the user asks the report to edit that turn. */
export function addEditListener(listener) {
  addEventListener("message", ({ source, data }) => {
    if (source === frame.contentWindow && data?.type === "edit-turn") listener(data.conversationIndex, data.turn);
  });
}
