// The migration of stored data from format 1.
//
// Format 1 has the last table as `{name, tasks, rows}`, without its source file. It has each turn's corrections under a
// key of the conversation's title, the turn's number and its text, which a turn of another file can share. An entry
// therefore stays in format 1 until a file with its turn is loaded, and then moves to that turn alone.
import { removeExtension } from "./common.js";
import { KEY_PREFIX, loadCorrections, saveCorrections } from "./corrections.js";

const KEY_TEXT_LENGTH = 200;
// A shorter text, such as "Great, thanks.", can be at the same position in an unrelated conversation.
const MIN_DISTINCTIVE_TEXT_LENGTH = 40;
// The titles that the conversations of unrelated files share.
const GENERIC_TITLE_PATTERN = /^(\d+|pasted text)$/;

/** Returns the format 1 key of a turn. */
function getLegacyKey(row) {
  return KEY_PREFIX + JSON.stringify([row.conversation, row.turn, row.text.length, row.text.slice(0, KEY_TEXT_LENGTH)]);
}

/** Converts a format 1 table to a source file. The file has the table's predictions, so it is not tagged again. */
export function convertLegacyTable({ name, rows }) {
  const lines = rows.map((row) => JSON.stringify(row));
  return new File([lines.join("\n")], removeExtension(name));
}

/** Returns whether a format 1 entry may belong to another file than `table`, or may override a newer label. */
function isAmbiguous(table, { row, labels }) {
  const hasOtherLabel = Object.entries(labels).some(([task, label]) => label !== (row[`user_${task}`] ?? null));
  const isGeneric = GENERIC_TITLE_PATTERN.test(row.conversation) && row.text.length < MIN_DISTINCTIVE_TEXT_LENGTH;
  return isGeneric || (table.has_reviewed_labels && hasOtherLabel);
}

/** Returns the format 1 entries that match turns of `table`, each as `{key, row, labels}`. */
export function findLegacyCorrections(table) {
  const keys = new Set(Object.keys(localStorage).filter((key) => key.startsWith(`${KEY_PREFIX}[`)));
  if (keys.size === 0) return [];
  return table.rows
    .map((row) => ({ key: getLegacyKey(row), row }))
    .filter(({ key }) => keys.has(key))
    .map(({ key, row }) => ({ key, row, labels: JSON.parse(localStorage.getItem(key)) }));
}

/** Moves format 1 entries to their turns. A newer correction is kept. Throws if the storage quota is exceeded. */
export function adoptLegacyCorrections(entries) {
  for (const { key, row, labels } of entries) {
    // Format 1 has nulls for an undone correction. They matter only where they remove the file's label.
    const effectiveLabels = Object.entries(labels).filter(([task, label]) => label || row[`user_${task}`]);
    if (effectiveLabels.length)
      saveCorrections(row, { ...Object.fromEntries(effectiveLabels), ...loadCorrections(row) });
    localStorage.removeItem(key);
  }
}

/** Moves the format 1 entries that certainly belong to `table`: all that match, if it is the format 1 table itself. */
export function migrateCorrections(table) {
  const entries = findLegacyCorrections(table);
  adoptLegacyCorrections(table.source.isMigrated ? entries : entries.filter((entry) => !isAmbiguous(table, entry)));
}
