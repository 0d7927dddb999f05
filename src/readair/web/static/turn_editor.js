// The element that shows one turn, and lets the user correct or confirm its labels.
import { createElement } from "./common.js";
import { deleteCorrections, getUserLabels, isReviewed, loadCorrections, saveCorrections } from "./corrections.js";

const MAX_CONTEXT_LENGTH = 200;

/** One turn, with a label selector for each task. `element` is its root. */
export class TurnEditor {
  #row;
  #taskNames;
  #callbacks;
  #fields;
  #confirmButton = createElement("button", { onclick: () => this.#clickButton(() => this.confirmLabels()) }, "Confirm");
  #undoButton = createElement("button", { onclick: () => this.#clickButton(() => this.undoCorrections()) }, "Undo");

  /**
   * @param row The turn's row of the table.
   * @param labelsByTask The selectable labels of each task.
   * @param previousText The text of the previous turn, to show as context, or undefined.
   * @param callbacks `onReviewedChange(delta)` receives -1, 0 or 1 after each edit; `onStorageError()` on a failure.
   */
  constructor(row, labelsByTask, previousText, callbacks) {
    this.#row = row;
    this.#taskNames = Object.keys(labelsByTask);
    this.#callbacks = callbacks;
    const userLabels = getUserLabels(row, this.#taskNames);
    this.#fields = this.#taskNames.map((task) => this.#createField(task, labelsByTask[task], userLabels[task]));
    const text = createElement("span", { className: "text", dir: "auto" }, row.text);
    if (previousText !== undefined) {
      const context = `after: ${previousText.slice(0, MAX_CONTEXT_LENGTH)}`;
      text.prepend(createElement("small", { className: "previous-turn" }, context));
    }
    const actions = createElement("span", { className: "actions" }, this.#confirmButton, this.#undoButton);
    this.element = createElement(
      "div",
      { className: "turn", tabIndex: 0 },
      createElement(
        "span",
        { className: "author" },
        createElement("span", { className: "speaker" }, row.speaker ?? ""),
        createElement("small", { className: "role" }, row.role === row.speaker?.toLowerCase() ? "" : (row.role ?? "")),
        createElement("small", { className: "language", title: "The detected language" }, row.language ?? ""),
      ),
      text,
      createElement("span", { className: "labels" }, ...this.#fields.map((field) => field.element), actions),
    );
    this.#render();
  }

  /** Stores `label` as the user's label for `task`. Null removes the label that the file has. */
  setLabel(task, label) {
    this.#saveChanges({ [task]: label });
  }

  /** Stores the displayed label of every task as the user's. */
  confirmLabels() {
    const labeledFields = this.#fields.filter(({ select }) => select.value);
    if (labeledFields.length === 0) return;
    this.#saveChanges(Object.fromEntries(labeledFields.map(({ task, select }) => [task, select.value])));
  }

  /** Deletes the turn's corrections, which restores the labels that the file has. */
  undoCorrections() {
    this.#updateStorage(() => deleteCorrections(this.#row));
  }

  /** Marks the selector of the task that the number keys set. */
  highlightTask(activeTask) {
    for (const { task, element } of this.#fields) element.classList.toggle("active", task === activeTask);
  }

  /** Creates the selector of one task. A stored `userLabel` can be from an earlier model, and not among `labels`. */
  #createField(task, labels, userLabel) {
    const values = new Set([...labels, userLabel].filter(Boolean));
    const options = [...values].map((value) => createElement("option", { value }, value));
    // The empty option is the value of a turn without a prediction. Selecting it removes the file's label.
    const hasFileLabel = Boolean(this.#row[`user_${task}`]);
    options.push(createElement("option", { value: "", hidden: !hasFileLabel }, hasFileLabel ? "(remove)" : ""));
    const select = createElement("select", { ariaLabel: `${task} of turn ${this.#row.turn}` }, ...options);
    select.onchange = () => this.setLabel(task, select.value || null);
    const note = createElement("small", { className: "confidence" });
    const caption = createElement("span", { className: "caption" }, createElement("small", {}, task), note);
    return { task, select, note, element: createElement("span", { className: "label" }, caption, select) };
  }

  /** Runs a button's action. The action disables the button, so the focus moves to the turn. */
  #clickButton(action) {
    action();
    this.element.focus();
  }

  /** Merges `changes` into the stored corrections. */
  #saveChanges(changes) {
    this.#updateStorage(() => saveCorrections(this.#row, { ...loadCorrections(this.#row), ...changes }));
  }

  /** Calls `update`, which changes the stored corrections, and renders the result. */
  #updateStorage(update) {
    const wasReviewed = isReviewed(this.#row, this.#taskNames);
    try {
      update();
    } catch {
      this.#callbacks.onStorageError();
    }
    this.#callbacks.onReviewedChange(Number(isReviewed(this.#row, this.#taskNames)) - Number(wasReviewed));
    this.#render();
  }

  /** Shows each task's user label or prediction, and enables the buttons that would change something. */
  #render() {
    const userLabels = getUserLabels(this.#row, this.#taskNames);
    const corrections = loadCorrections(this.#row);
    for (const { task, select, note } of this.#fields) {
      const probability = this.#row[`prob_${task}`];
      select.value = userLabels[task] ?? this.#row[`pred_${task}`] ?? "";
      if (userLabels[task]) note.textContent = corrections?.[task] ? "yours" : "file";
      else note.textContent = probability === null ? "" : `${Math.round(100 * probability)}%`;
    }
    this.element.classList.toggle("reviewed", Object.values(userLabels).some(Boolean));
    this.#confirmButton.disabled = this.#fields.every(({ task, select }) => userLabels[task] || !select.value);
    this.#undoButton.disabled = !corrections;
  }
}
