// The loading of files of conversations, and of the stored table of the previous visit.
import { clearColumnChooser, renderColumnChooser, setColumnChooserOpen } from "./column_chooser.js";
import { clearStatus, formatCount, getElement, runWithStatus, showError } from "./common.js";
import { collectCorrections, moveCorrections } from "./corrections.js";
import { requestTable } from "./dialog_requests.js";
import { convertLegacyTable, migrateCorrections } from "./migration.js";
import * as storage from "./storage.js";

const FORMAT_VERSION = 2;
// The server accepts a form of up to 30 parts.
const MAX_FILE_COUNT = 25;

const statusElement = getElement("chat-status");

/** Describes the columns with sentences that were not labelled, unless the user has selected the text column. */
function describeUnreadColumns({ source, columns }) {
  const { unread_text_columns: names, detected } = columns;
  if (names.length === 0 || source.options.text_column || !detected.text_column) return null;
  const otherNames = names.map((name) => `“${name}”`).join(", ");
  const textName = detected.text_column;
  return `The column “${textName}” was labelled. To label ${otherNames} instead, set “Text column”.`;
}

/** Loads tables, one at a time: a later load aborts an earlier one. */
export class TableLoader {
  #table = null;
  #hasStartedLoading = false;
  #onLoad;

  /** `onLoad(table, isSameFile)` is called with each table. `isSameFile` means that only its options have changed. */
  constructor(onLoad) {
    this.#onLoad = onLoad;
  }

  /** Loads `files` as one table. */
  loadFiles(files) {
    this.#hasStartedLoading = true;
    if (files.length > MAX_FILE_COUNT) {
      clearStatus(statusElement);
      showError(
        statusElement,
        `At most ${MAX_FILE_COUNT} files can be loaded, got ${files.length}. Put them in one zip file.`,
      );
      return;
    }
    const name =
      files.length === 1 ? files[0].name : `${files[0].name} and ${formatCount(files.length - 1, "other file")}`;
    runWithStatus(statusElement, `Labelling ${name}`, async (isCurrent, job) => {
      // A browser refuses to upload a file again after it changes on disk, so its content is copied.
      const copies = await Promise.all(files.map(async (file) => new File([await file.arrayBuffer()], file.name)));
      return this.#loadSource({ name, files: copies, options: {} }, isCurrent, job);
    });
  }

  /** Loads the table of the previous visit, unless the user has already loaded a file or IndexedDB is unavailable. */
  async restoreTable() {
    const storedTable = await storage.loadTable().catch(() => undefined);
    if (!storedTable || this.#hasStartedLoading) return;
    if (storedTable.formatVersion === FORMAT_VERSION) {
      this.#renderChooser(storedTable.source, storedTable.columns);
      this.#setTable(storedTable, false);
    } else if (storedTable.formatVersion === undefined) {
      this.#reloadSource({
        name: storedTable.name,
        files: [convertLegacyTable(storedTable)],
        options: {},
        isMigrated: true,
      });
    } else {
      showError(statusElement, "A newer release of readair stored the last table. Load its file again.");
    }
  }

  /** Restores the table again if that has failed, as it does for a format 1 table without the server's API key. */
  retryRestore() {
    if (!this.#table) this.restoreTable();
  }

  /** Aborts the load in progress, and deletes the stored table. */
  async deleteTable() {
    clearStatus(statusElement);
    clearColumnChooser();
    this.#table = null;
    await storage.deleteTable();
  }

  /** Loads a source whose files are already in memory. */
  #reloadSource(source) {
    runWithStatus(statusElement, `Labelling ${source.name}`, (isCurrent, job) =>
      this.#loadSource(source, isCurrent, job),
    );
  }

  /** Shows the reading options of `source`. */
  #renderChooser(source, columns) {
    renderColumnChooser(source, columns, (newSource) => this.#reloadSource(newSource));
  }

  /** Makes `table` the current one. */
  #setTable(table, isSameFile) {
    this.#table = table;
    this.#onLoad(table, isSameFile);
  }

  /** Requests, shows and stores the table of `source`. Resolves to the messages for the user. */
  async #loadSource(source, isCurrent, job) {
    const previousTable = this.#table?.source.files === source.files ? this.#table : null;
    const { error, ...table } = await requestTable(source, previousTable, job);
    if (!isCurrent()) return [];
    this.#renderChooser(source, table.columns);
    if (error) {
      setColumnChooserOpen(true);
      throw new Error(error);
    }
    // The view shows the description of the roles for as long as it shows the table.
    const messages = table.messages.filter((message) => message !== table.roles);
    const columnWarning = describeUnreadColumns(table);
    if (columnWarning) messages.push(columnWarning);
    if (!previousTable) setColumnChooserOpen(Boolean(columnWarning));
    try {
      if (previousTable) moveCorrections(previousTable.rows, table.rows);
      migrateCorrections(table);
    } catch {
      messages.push("This browser's storage is full, so some of your earlier corrections are not shown.");
    }
    const correctedCount = Object.keys(collectCorrections(table.rows)).length;
    if (correctedCount)
      messages.push(`Your earlier corrections of ${formatCount(correctedCount, "turn")} are applied.`);
    try {
      await storage.saveTable({ ...table, formatVersion: FORMAT_VERSION });
    } catch {
      messages.push("This browser cannot store the table. After a reload, load the file again.");
    }
    if (!isCurrent()) return [];
    this.#setTable(table, previousTable !== null);
    // On a phone, the turns would otherwise appear out of view.
    const isNarrow = matchMedia("(width <= 40rem)").matches;
    if (isNarrow && !previousTable && !columnWarning) statusElement.scrollIntoView();
    return messages;
  }
}
