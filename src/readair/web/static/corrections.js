// The user's corrections, in localStorage.
//
// Each turn's corrections are written synchronously to their own key, so that none is lost when the tab closes. The key
// has the ID that the server computes from the turn's whole conversation. Users' browsers already have data under these
// keys, so they must not change.
export const KEY_PREFIX = "readair:";
const TURN_KEY_PREFIX = `${KEY_PREFIX}2:`;

/** Returns a turn's corrections as `{task: label}`, or null. A null label removes the label that the file has. */
export function loadCorrections(row) {
  return JSON.parse(localStorage.getItem(TURN_KEY_PREFIX + row.id));
}

/** Replaces a turn's corrections. Throws if the storage quota is exceeded. */
export function saveCorrections(row, labelsByTask) {
  localStorage.setItem(TURN_KEY_PREFIX + row.id, JSON.stringify(labelsByTask));
}

/** Deletes a turn's corrections. */
export function deleteCorrections(row) {
  localStorage.removeItem(TURN_KEY_PREFIX + row.id);
}

/** Deletes the corrections of every turn of every file, in every format. */
export function clearCorrections() {
  for (const key of Object.keys(localStorage)) {
    if (key.startsWith(KEY_PREFIX)) localStorage.removeItem(key);
  }
}

/** Returns the corrections of those of `rows` that have any, by turn ID. */
export function collectCorrections(rows) {
  const keys = new Set(Object.keys(localStorage));
  const correctedRows = rows.filter((row) => keys.has(TURN_KEY_PREFIX + row.id));
  return Object.fromEntries(correctedRows.map((row) => [row.id, loadCorrections(row)]));
}

/** Moves corrections to the turns with the same source row and text, after a file was read with other options. */
export function moveCorrections(previousRows, rows) {
  const corrections = collectCorrections(previousRows);
  const rowsBySourceRow = new Map(rows.map((row) => [row.source_row, row]));
  const moves = previousRows
    .filter((previousRow) => previousRow.id in corrections)
    .map((previousRow) => [previousRow, rowsBySourceRow.get(previousRow.source_row)])
    .filter(([previousRow, row]) => row?.text === previousRow.text && row.id !== previousRow.id);
  const targetIds = new Set(moves.map(([, row]) => row.id));
  for (const [previousRow, row] of moves) {
    saveCorrections(row, corrections[previousRow.id]);
    if (!targetIds.has(previousRow.id)) deleteCorrections(previousRow);
  }
}

/** Returns the user's label for each of `taskNames`, or null: the stored correction, or else the label in the file. */
export function getUserLabels(row, taskNames) {
  const corrections = loadCorrections(row) ?? {};
  return Object.fromEntries(
    taskNames.map((task) => [task, Object.hasOwn(corrections, task) ? corrections[task] : row[`user_${task}`]]),
  );
}

/** Returns whether the user has labelled any task of a turn. */
export function isReviewed(row, taskNames) {
  return Object.values(getUserLabels(row, taskNames)).some(Boolean);
}
