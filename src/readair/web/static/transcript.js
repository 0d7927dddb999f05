// The list of editable turns. It renders a range of them, because rendering a large table would freeze the page.
import { createElement, formatCount, getElement } from "./common.js";
import { getActiveTask, handleKey, setShortcutTasks } from "./shortcuts.js";
import { TurnEditor } from "./turn_editor.js";
import { searchTurns, sortByConfidence } from "./turn_search.js";

const RENDER_BATCH_SIZE = 100;
// After a jump into a long conversation, this many of its earlier turns are rendered.
const JUMP_CONTEXT_TURN_COUNT = 30;
const SEARCH_DELAY_MS = 150;

const turnList = getElement("turns");
const searchInput = getElement("turn-search");
let view = null; // The argument of `renderTranscript`.
let rowIndices = []; // The rows that match the search, in display order.
let isFiltered = false;
let startPosition = 0; // The position in `rowIndices` of the first rendered turn.
let editors = []; // The rendered turns, in display order.
let searchTimer;

/** Creates the heading of a conversation. In search results, it has a link to all of the conversation's turns. */
function createHeading(row) {
  const heading = createElement("h3", {}, createElement("span", { dir: "auto" }, row.conversation));
  if (isFiltered) {
    const onclick = () => view.onJump(row.conversation_index, row.turn);
    heading.append(" ", createElement("button", { className: "link", onclick }, "Show the whole conversation"));
  }
  return heading;
}

/** Returns whether the turn at `position` in `rowIndices` is in the same conversation as the turn before it. */
function continuesConversation(position) {
  const [previousRow, row] = [position - 1, position].map((index) => view.table.rows[rowIndices[index]]);
  return previousRow?.conversation_index === row.conversation_index;
}

/** Creates the editor of the turn at `position` in `rowIndices`. Returns it with the elements that show it. */
function createTurn(position) {
  const { table, isSortedByConfidence, callbacks } = view;
  const rowIndex = rowIndices[position];
  const row = table.rows[rowIndex];
  const followsPreviousTurn = row.turn === 1 || (rowIndices[position - 1] === rowIndex - 1 && !isSortedByConfidence);
  const previousText = followsPreviousTurn ? undefined : table.rows[rowIndex - 1].text;
  const editor = new TurnEditor(row, table.tasks, previousText, callbacks);
  editor.element.onkeydown = (event) => handleKey(event, editor, (offset) => moveFocus(editor, offset));
  editor.element.onfocus = () => editor.highlightTask(getActiveTask());
  const startsConversation = position === startPosition || !continuesConversation(position);
  const hasHeadings = !isSortedByConfidence && (isFiltered || table.rows.at(-1).conversation_index > 0);
  return { editor, elements: [...(hasHeadings && startsConversation ? [createHeading(row)] : []), editor.element] };
}

/** Creates the turns from `start` up to `end`, which are positions in `rowIndices`. */
function createTurns(start, end) {
  return Array.from({ length: Math.min(end, rowIndices.length) - start }, (_, offset) => createTurn(start + offset));
}

/** Shows the buttons that would render more turns. */
function updatePagingButtons() {
  getElement("show-earlier").hidden = startPosition === 0;
  getElement("show-more").hidden = startPosition + editors.length >= rowIndices.length;
}

/** Appends the next batch of turns. */
function renderLaterTurns() {
  const start = startPosition + editors.length;
  const turns = createTurns(start, start + RENDER_BATCH_SIZE);
  editors.push(...turns.map((turn) => turn.editor));
  turnList.append(...turns.flatMap((turn) => turn.elements));
  updatePagingButtons();
}

/** Prepends the previous batch of turns, and keeps the first of the other turns in view. */
function renderEarlierTurns() {
  const end = startPosition;
  if (continuesConversation(end)) turnList.querySelector("h3:first-child")?.remove();
  startPosition = Math.max(0, end - RENDER_BATCH_SIZE);
  const turns = createTurns(startPosition, end);
  editors.unshift(...turns.map((turn) => turn.editor));
  turnList.prepend(...turns.flatMap((turn) => turn.elements));
  updatePagingButtons();
  editors[turns.length].element.scrollIntoView({ block: "center" });
}

/** Focuses the turn at `offset` from `editor`, and renders more turns if necessary. */
function moveFocus(editor, offset) {
  if (editors.indexOf(editor) + offset >= editors.length) renderLaterTurns();
  if (editors.indexOf(editor) + offset < 0 && startPosition > 0) renderEarlierTurns();
  editors[editors.indexOf(editor) + offset]?.element.focus();
}

/** Applies the search and the order, and renders a batch of turns from the position `start`. */
function renderMatches(start = 0) {
  clearTimeout(searchTimer);
  const query = searchInput.value.trim();
  isFiltered = query !== "";
  rowIndices = searchTurns(view.table, query);
  if (view.isSortedByConfidence) rowIndices = sortByConfidence(view.table, rowIndices);
  const conversationCount = new Set(rowIndices.map((index) => view.table.rows[index].conversation_index)).size;
  const counts = `${formatCount(rowIndices.length, "turn")} in ${formatCount(conversationCount, "conversation")}`;
  getElement("search-result").textContent = rowIndices.length ? counts : "No turn matches.";
  startPosition = start;
  editors = [];
  turnList.replaceChildren();
  renderLaterTurns();
}

/**
 * Shows the turns that match the search.
 * @param newView.table The table.
 * @param newView.isSortedByConfidence Whether the least certain turns come first.
 * @param newView.callbacks Those of `TurnEditor`.
 * @param newView.onJump Called with a conversation's index and a turn's number, to leave the search results.
 */
export function renderTranscript(newView) {
  view = newView;
  setShortcutTasks(view.table.tasks);
  renderMatches();
}

/** Clears the search, and focuses one turn of the transcript, which must be in conversation order. */
export function focusTurn(conversationIndex, turnNumber) {
  const rowIndex = view.table.rows.findIndex(
    (row) => row.conversation_index === conversationIndex && row.turn === turnNumber,
  );
  if (rowIndex < 0) return;
  searchInput.value = "";
  renderMatches(rowIndex - Math.min(turnNumber - 1, JUMP_CONTEXT_TURN_COUNT));
  const { element } = editors[rowIndex - startPosition];
  element.classList.add("match");
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: "center" });
}

/** Removes the turns and the search. */
export function clearTranscript() {
  clearTimeout(searchTimer);
  view = null;
  editors = [];
  searchInput.value = "";
  turnList.replaceChildren();
}

searchInput.oninput = () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(renderMatches, SEARCH_DELAY_MS);
};
getElement("show-more").onclick = renderLaterTurns;
getElement("show-earlier").onclick = renderEarlierTurns;
