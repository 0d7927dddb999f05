// The columns of the summary table: their captions, and the formatting of their cells.
//
// A column is `{caption, index, format(value, row), isText}`. `index` is the position of its value in a row.
import { createElement } from "./common.js";

const SECONDS_PER_MINUTE = 60;
const SECONDS_PER_HOUR = 3600;

const formatText = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));
const formatInteger = (value) => value.toLocaleString("en");
const formatPercent = (share) => `${Math.round(100 * share)}%`;
const formatSigned = new Intl.NumberFormat("en", {
  signDisplay: "exceptZero",
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
}).format;

/** Formats an ISO 8601 time to the minute. A file with dates alone has midnight, which is omitted. */
function formatTime(time) {
  return time
    .slice(0, 16)
    .replace(/[T ]00:00$/, "")
    .replace("T", " ");
}

/** Formats a duration in the largest unit that keeps two digits. */
function formatDuration(seconds) {
  if (seconds < 2 * SECONDS_PER_MINUTE) return `${Math.round(seconds)} s`;
  if (seconds < 2 * SECONDS_PER_HOUR) return `${(seconds / SECONDS_PER_MINUTE).toFixed(1)} min`;
  return `${(seconds / SECONDS_PER_HOUR).toFixed(1)} h`;
}

/** Creates a priority with a bar. A priority of at least `threshold` is marked. */
function createPriority(priority, threshold) {
  const element = createElement("span", { className: "priority" }, priority.toFixed(2));
  element.classList.toggle("high", priority >= threshold);
  element.style.setProperty("--bar-width", formatPercent(priority));
  return element;
}

/** Defines the column `name` of `header`. */
function defineColumn(header, name, caption, format) {
  return { caption, index: header.indexOf(name), format };
}

/** Defines the columns of the user's file that are at `header[start]` up to `header[end]`. */
function defineSourceColumns(header, start, end, format = formatText) {
  return header.slice(start, end).map((caption, offset) => ({ caption, index: start + offset, format }));
}

/** Defines a rate's column, whose cells have the counts and the 95% interval. */
function defineRateColumn(header, name, caption, countName, totalName) {
  const [count, total, low, high] = [countName, totalName, `${name}_low`, `${name}_high`].map((key) =>
    header.indexOf(key),
  );
  return defineColumn(header, name, caption, (rate, row) =>
    createElement(
      "span",
      {},
      `${formatPercent(rate)} (${formatInteger(row[count])} of ${formatInteger(row[total])}) `,
      createElement("small", { className: "interval" }, `${formatPercent(row[low])} to ${formatPercent(row[high])}`),
    ),
  );
}

/** Defines the columns that a conversation and a group both have. */
function defineSharedColumns(header) {
  return [
    defineColumn(header, "sentiment_start", "Sentiment at start", formatSigned),
    defineColumn(header, "sentiment_end", "At end", formatSigned),
    defineColumn(header, "sentiment_change", "Change", formatSigned),
    defineColumn(header, "negative_share", "Negative turns", formatPercent),
    defineColumn(header, "unanswered_questions", "Unanswered", formatInteger),
    defineColumn(header, "commitments", "Commitments", formatInteger),
    defineColumn(header, "first_response_seconds", "First response", formatDuration),
  ];
}

/** Defines the columns of a summary with one row for each conversation. The quote is not among them. */
export function defineConversationColumns({ header, high_priority: threshold }) {
  return [
    { ...defineColumn(header, "conversation", "Conversation", formatText), isText: true },
    defineColumn(header, "priority", "Priority", (priority) => createPriority(priority, threshold)),
    { ...defineColumn(header, "start_time", "Start", formatTime), isText: true },
    { ...defineColumn(header, "agent", "Agent", formatText), isText: true },
    defineColumn(header, "turns", "Turns", formatInteger),
    ...defineSharedColumns(header),
    ...defineSourceColumns(header, header.indexOf("quote") + 1).map((column) => ({ ...column, isText: true })),
  ];
}

/** Defines the columns of a summary with one row for each group. */
export function defineGroupColumns({ header, high_priority: threshold }) {
  const keyColumns = defineSourceColumns(header, 0, header.indexOf("conversations"));
  const meanColumns = defineSourceColumns(header, header.indexOf("turnaround_rate_high") + 1, undefined, (mean) =>
    mean.toFixed(2),
  );
  return [
    ...keyColumns.map((column) => ({ ...column, isText: true, emptyText: "(none)" })),
    defineColumn(header, "conversations", "Conversations", formatInteger),
    defineColumn(header, "priority", "Mean priority", (priority) => createPriority(priority, threshold)),
    defineRateColumn(header, "high_priority_rate", "High priority", "high_priority", "scored"),
    defineRateColumn(header, "turnaround_rate", "Turned round", "turned_round", "started_negative"),
    ...defineSharedColumns(header),
    ...meanColumns.map((column) => ({ ...column, caption: `Mean ${column.caption}` })),
  ];
}
