// The conversations view: switches between the transcript, the summary and the report, and downloads them.
import { getAnalysisFields, resetAnalysisOptions, setGroupColumns, showAnalysisOptions } from "./analysis_options.js";
import { focusRoleControls } from "./column_chooser.js";
import {
  addFileListener,
  clearStatus,
  createElement,
  downloadResponse,
  formatCount,
  getElement,
  removeExtension,
  runWithStatus,
  showError,
} from "./common.js";
import { clearCorrections, collectCorrections, isReviewed } from "./corrections.js";
import { requestPart } from "./dialog_requests.js";
import { createExampleFile } from "./example.js";
import { adoptLegacyCorrections, findLegacyCorrections } from "./migration.js";
import { addEditListener, clearReport, showReport } from "./report_frame.js";
import { clearSummary, renderSummary, resetSummary } from "./summary_table.js";
import { TableLoader } from "./table_loader.js";
import { clearTranscript, focusTurn, renderTranscript } from "./transcript.js";

const modeSelect = getElement("display-mode");
const viewStatus = getElement("view-status");
const backButton = getElement("go-back");
const loader = new TableLoader(setTable);
const renderedStates = new Map(); // The options and corrections of the rendered summary and report, by part.
let table = null;
let reviewedCount = 0;

/** Loads the files that are its arguments as one table. */
export function loadFiles(...files) {
  loader.loadFiles(files);
}

/** Shows a table that was loaded. */
function setTable(newTable, isSameFile) {
  table = newTable;
  clearParts();
  if (!isSameFile) {
    modeSelect.value = "transcript";
    clearTranscript();
    resetAnalysisOptions();
  }
  getElement("roles-description").textContent = table.roles;
  renderView();
}

/** Removes the summary and the report. */
function clearParts() {
  renderedStates.clear();
  resetSummary();
  clearReport();
}

/** Renders the table in the selected mode. */
function renderView() {
  clearStatus(viewStatus);
  backButton.hidden = true;
  getElement("chat-result").hidden = false;
  const taskNames = Object.keys(table.tasks);
  setReviewedCount(table.rows.filter((row) => isReviewed(row, taskNames)).length);
  renderLegacyOffer();
  const mode = modeSelect.value;
  getElement("transcript").hidden = mode === "summary" || mode === "report";
  getElement("summary-view").hidden = mode !== "summary";
  getElement("report-view").hidden = mode !== "report";
  showAnalysisOptions(mode);
  if (mode === "summary") renderPart(mode, clearSummary, (response) => response.json(), showSummary);
  else if (mode === "report") renderPart(mode, clearReport, (response) => response.text(), showReport);
  else renderTurns();
}

/** Shows the editable turns. */
function renderTurns() {
  const callbacks = {
    onReviewedChange: (delta) => setReviewedCount(reviewedCount + delta),
    onStorageError: showStorageError,
  };
  renderTranscript({ table, isSortedByConfidence: modeSelect.value === "uncertain", callbacks, onJump: jumpToTurn });
}

/** Reports that a correction could not be stored. The focused turn can be far below the status. */
function showStorageError() {
  showError(viewStatus, "This browser's storage is full. Download the table, then clear the corrections.");
  viewStatus.scrollIntoView({ block: "nearest" });
}

/**
 * Requests the summary or the report, unless it is up to date. `clear` removes the previous one at once.
 * `read` converts the response, and `render` shows the result and returns its messages.
 */
function renderPart(part, clear, read, render) {
  const fields = getAnalysisFields(part);
  const state = JSON.stringify([fields, collectCorrections(table.rows)]);
  if (renderedStates.get(part) === state) return;
  renderedStates.delete(part);
  clear();
  runWithStatus(viewStatus, `Building the ${part}`, async (isCurrent, job) => {
    const result = await read(await requestPart(table, part, fields, job));
    if (!isCurrent()) return [];
    renderedStates.set(part, state);
    return render(result);
  });
}

/** Shows the summary. Returns those of its messages that loading the table did not show. */
function showSummary(summary) {
  setGroupColumns(summary.group_columns);
  renderSummary(summary, jumpToTurn);
  return summary.messages?.filter((message) => !table.messages.includes(message));
}

/** Shows one turn in the transcript, with a button that returns to the previous mode. */
function jumpToTurn(conversationIndex, turnNumber) {
  const previousMode = modeSelect.selectedOptions[0];
  const previousQuery = getElement("turn-search").value;
  const isSearch = !getElement("transcript").hidden;
  const previousScrollY = scrollY;
  modeSelect.value = "transcript";
  renderView();
  backButton.textContent = `← Back to ${isSearch ? "the search results" : previousMode.text}`;
  backButton.hidden = false;
  backButton.onclick = () => {
    modeSelect.value = previousMode.value;
    getElement("turn-search").value = previousQuery;
    renderView();
    scrollTo(0, previousScrollY);
  };
  focusTurn(conversationIndex, turnNumber);
}

/** Stores and shows the number of reviewed turns. */
function setReviewedCount(count) {
  reviewedCount = count;
  const progress = `${count.toLocaleString("en")} of ${formatCount(table.rows.length, "turn")} reviewed`;
  getElement("review-progress").textContent = `${table.source.name}: ${progress}`;
}

/** Offers the format 1 corrections that match turns of the table, but may have been made on another file. */
function renderLegacyOffer() {
  const entries = findLegacyCorrections(table);
  getElement("legacy-corrections").hidden = entries.length === 0;
  getElement("legacy-description").textContent =
    `An earlier release of this page stored corrections that match ${formatCount(entries.length, "turn")} here. ` +
    "They may have been made on another file.";
  getElement("apply-legacy").onclick = () => {
    try {
      adoptLegacyCorrections(entries);
      renderView();
    } catch {
      showStorageError();
    }
  };
}

/** Downloads one part of the view. Each download has its own status, so it aborts no other request. */
function downloadPart(part, fields, fileSuffix) {
  const { files, name } = table.source;
  const fileName = `${removeExtension(files.length === 1 ? name : files[0].name)}-${fileSuffix}`;
  const statusElement = createElement("div", {});
  const statusList = getElement("chat-download-status");
  statusList.replaceChildren(
    ...[...statusList.children].filter((child) => child.querySelector("progress")),
    statusElement,
  );
  runWithStatus(statusElement, `Building ${fileName}`, async (_, job) => {
    await downloadResponse(await requestPart(table, part, fields, job), fileName);
  });
}

/** Downloads a table in the selected file format. */
function downloadTable(part, fields, fileSuffix) {
  const output = getElement("chat-format").value;
  downloadPart(part, { ...fields, output }, `${fileSuffix}.${output}`);
}

/** Labels the text in the text area. */
function loadPastedText() {
  const textArea = getElement("pasted-text");
  if (textArea.reportValidity()) loadFiles(new File([textArea.value], "pasted text"));
}

/** Deletes every correction, after a confirmation. */
function confirmClearCorrections() {
  if (!window.confirm("Clear every correction that was made in this browser?")) return;
  clearCorrections();
  renderView();
}

/** Deletes the stored table and every correction, after a confirmation. */
async function confirmDeleteData() {
  if (!window.confirm("Remove the conversations and every correction from this browser?")) return;
  clearCorrections();
  clearStatus(viewStatus);
  await loader.deleteTable();
  table = null;
  getElement("pasted-text").value = "";
  getElement("chat-result").hidden = true;
  clearTranscript();
  clearParts();
}

getElement("tag").onclick = loadPastedText;
getElement("chat-example").onclick = () => loadFiles(createExampleFile());
addFileListener(getElement("chat-file"), loadFiles);
modeSelect.onchange = renderView;
getElement("download-table").onclick = () => downloadTable("table", {}, "labelled");
getElement("download-summary").onclick = () => downloadTable("summary", getAnalysisFields("summary"), "summary");
getElement("download-report").onclick = () => downloadPart("report", getAnalysisFields("report"), "report.html");
getElement("analysis-options").onchange = renderView;
getElement("change-roles").onclick = focusRoleControls;
getElement("clear-corrections").onclick = confirmClearCorrections;
getElement("delete-data").onclick = confirmDeleteData;
getElement("api-key").addEventListener("change", () => loader.retryRestore());
addEditListener(jumpToTurn);
loader.restoreTable();
