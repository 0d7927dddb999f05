// The selection and the order of the turns that the transcript shows.
import { getUserLabels, isReviewed } from "./corrections.js";

// Greater than every probability, so that reviewed turns sort last.
const REVIEWED_CONFIDENCE = 2;

/** Normalizes text for a comparison that ignores case and the composition of accents. */
function foldText(text) {
  return text.normalize("NFC").toLowerCase();
}

/** Returns whether the text, speaker or conversation of a turn contains `query`, or one of its labels equals it. */
function isMatch(row, taskNames, query, isLabel) {
  if ([row.text, row.speaker, row.conversation].some((field) => field && foldText(field).includes(query))) return true;
  if (!isLabel) return false;
  const userLabels = getUserLabels(row, taskNames);
  return taskNames.some((task) => foldText(userLabels[task] ?? row[`pred_${task}`] ?? "") === query);
}

/** Returns the indices of the rows of `table` that match `query`. An empty query matches every row. */
export function searchTurns(table, query) {
  const indices = [...table.rows.keys()];
  if (!query) return indices;
  const foldedQuery = foldText(query);
  const isLabel = Object.values(table.tasks).flat().map(foldText).includes(foldedQuery);
  const taskNames = Object.keys(table.tasks);
  return indices.filter((index) => isMatch(table.rows[index], taskNames, foldedQuery, isLabel));
}

/** Sorts row indices by the lowest probability among a turn's tasks. */
export function sortByConfidence(table, indices) {
  const taskNames = Object.keys(table.tasks);
  const getConfidence = (row) =>
    isReviewed(row, taskNames) ? REVIEWED_CONFIDENCE : Math.min(...taskNames.map((task) => row[`prob_${task}`] ?? 1));
  return indices
    .map((index) => [getConfidence(table.rows[index]), index])
    .sort(([left], [right]) => left - right)
    .map(([, index]) => index);
}
