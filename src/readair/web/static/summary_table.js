// The summary table, with its sorting, filtering and paging.
import { createElement, formatCount, getElement } from "./common.js";
import { defineConversationColumns, defineGroupColumns } from "./summary_columns.js";

const RENDER_BATCH_SIZE = 50;

const searchInput = getElement("summary-search");
const compareTexts = new Intl.Collator("en", { numeric: true }).compare;
let view = null; // `{summary, columns, quoteIndex, onJump}`. `quoteIndex` is -1 if the rows are groups.
let sortOrder = null; // `{index, isDescending}`, or null for the server's order.
let pendingIndices = []; // The indices of the rows that are not rendered yet, in display order.

/** Compares two rows in `sortOrder`. Empty cells are last in both directions. */
function compareRows(leftRow, rightRow) {
  const [left, right] = [leftRow[sortOrder.index], rightRow[sortOrder.index]];
  if (left === null || right === null) return Number(left === null) - Number(right === null);
  const order = typeof left === "number" ? left - right : compareTexts(left, right);
  return sortOrder.isDescending ? -order : order;
}

/** Creates a column's header, whose button sorts by it. */
function createHeader(column, columnIndex) {
  const isSorted = sortOrder?.index === column.index;
  const onclick = () => {
    sortOrder = { index: column.index, isDescending: isSorted ? !sortOrder.isDescending : !column.isText };
    renderRows();
    getElement("summary-table").querySelectorAll("th button")[columnIndex].focus();
  };
  const ariaSort = isSorted ? (sortOrder.isDescending ? "descending" : "ascending") : null;
  const button = createElement("button", { className: "link", onclick }, column.caption);
  return createElement("th", { scope: "col", ariaSort, className: column.isText ? "text-cell" : "" }, button);
}

/** Creates one cell. */
function createCell(column, row) {
  const value = row[column.index];
  const content = value === null ? (column.emptyText ?? "") : column.format(value, row);
  const cell = createElement("td", { className: column.isText ? "text-cell" : "" }, content);
  cell.dataset.label = column.caption; // Shown before the content at phone widths.
  return cell;
}

/** Creates the table body of one summary row. A conversation links to its turns, and has a second row for its quote. */
function createRowGroup(rowIndex) {
  const { summary, columns, quoteIndex, onJump } = view;
  const row = summary.rows[rowIndex];
  const cells = columns.map((column) => createCell(column, row));
  const body = createElement("tbody", {}, createElement("tr", {}, ...cells));
  if (quoteIndex < 0) return body;
  const [conversationIndex, quoteTurn] = summary.quote_positions[rowIndex];
  const onclick = () => onJump(conversationIndex, quoteTurn ?? 1);
  cells[0].replaceChildren(createElement("button", { className: "link", onclick }, cells[0].textContent));
  if (row[quoteIndex]) {
    const quote = createElement("q", { dir: "auto" }, row[quoteIndex]);
    body.append(createElement("tr", {}, createElement("td", { colSpan: columns.length, className: "quote" }, quote)));
  }
  return body;
}

/** Appends the next batch of rows. */
function renderNextBatch() {
  getElement("summary-table").firstChild.append(...pendingIndices.splice(0, RENDER_BATCH_SIZE).map(createRowGroup));
  getElement("show-more-rows").hidden = pendingIndices.length === 0;
}

/** Applies the filter and the order, and renders the header and the first batch of rows. */
function renderRows() {
  const { summary, columns, quoteIndex } = view;
  const query = searchInput.value.trim().toLowerCase();
  const isMatch = (row) =>
    !query || row.some((value) => typeof value === "string" && value.toLowerCase().includes(query));
  pendingIndices = [...summary.rows.keys()].filter((index) => isMatch(summary.rows[index]));
  if (sortOrder) pendingIndices.sort((left, right) => compareRows(summary.rows[left], summary.rows[right]));
  const total = formatCount(summary.rows.length, quoteIndex < 0 ? "group" : "conversation");
  getElement("summary-count").textContent = query ? `${pendingIndices.length.toLocaleString("en")} of ${total}` : total;
  const head = createElement("thead", {}, createElement("tr", {}, ...columns.map(createHeader)));
  getElement("summary-table").replaceChildren(createElement("table", {}, head));
  renderNextBatch();
}

/** Shows the response for the part `summary`. `onJump` is called with a conversation's index and a turn's number. */
export function renderSummary(summary, onJump) {
  const quoteIndex = summary.header.indexOf("quote");
  const isGrouped = quoteIndex < 0;
  const headerKey = JSON.stringify(summary.header);
  // The user's order and filter remain while only the values change.
  if (headerKey !== view?.headerKey) {
    sortOrder = isGrouped ? null : { index: summary.header.indexOf("priority"), isDescending: true };
    searchInput.value = "";
  }
  const columns = isGrouped ? defineGroupColumns(summary) : defineConversationColumns(summary);
  view = { summary, columns, quoteIndex, headerKey, onJump };
  const scales =
    `Priority is from 0 to 1, and high from ${summary.high_priority}. ` + "Sentiment is the customer's, from -1 to +1.";
  getElement("summary-help").textContent = isGrouped
    ? `${scales} “Turned round” counts the conversations that started negative. Each rate has its 95% interval.`
    : `${scales} Select a conversation to read or correct its turns.`;
  getElement("summary-result").hidden = false;
  renderRows();
}

/** Hides the table until the next `renderSummary`. */
export function clearSummary() {
  getElement("summary-result").hidden = true;
  getElement("summary-table").replaceChildren();
}

/** Removes the table, and resets its order and its filter. */
export function resetSummary() {
  view = null;
  clearSummary();
}

searchInput.oninput = renderRows;
getElement("show-more-rows").onclick = renderNextBatch;
