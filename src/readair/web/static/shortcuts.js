// The keyboard shortcuts of a focused turn, and their legend.
import { createElement, getElement } from "./common.js";

const NUMBER_KEY_COUNT = 9;

let labelsByTask = {};
let activeTaskIndex = 0; // The task that the number keys set.

/** Returns the name of the task that the number keys set. */
export function getActiveTask() {
  return Object.keys(labelsByTask)[activeTaskIndex];
}

/** Selects the task that the number keys set, and lists its labels with their keys. `index` wraps around. */
function setActiveTask(index) {
  const taskCount = Object.keys(labelsByTask).length;
  activeTaskIndex = (index + taskCount) % taskCount;
  const shortcuts = labelsByTask[getActiveTask()]
    .slice(0, NUMBER_KEY_COUNT)
    .map((label, labelIndex) => createElement("span", {}, createElement("kbd", {}, labelIndex + 1), ` ${label}`));
  const otherTasks = Object.keys(labelsByTask).filter((task) => task !== getActiveTask());
  if (otherTasks.length) {
    shortcuts.push(createElement("span", {}, createElement("kbd", {}, "← →"), ` ${otherTasks.join(", ")}`));
  }
  getElement("label-keys").replaceChildren(createElement("strong", {}, getActiveTask()), ...shortcuts);
}

/** Sets the labels of each task. */
export function setShortcutTasks(tasks) {
  labelsByTask = tasks;
  setActiveTask(activeTaskIndex);
}

/** Applies a keyboard shortcut to the turn of `editor`. `moveFocus(offset)` focuses another turn. */
export function handleKey(event, editor, moveFocus) {
  if (event.target !== editor.element || event.ctrlKey || event.metaKey || event.altKey) return;
  switch (event.key) {
    case "ArrowDown":
    case "ArrowUp":
      moveFocus(event.key === "ArrowDown" ? 1 : -1);
      break;
    case "ArrowRight":
    case "ArrowLeft":
      setActiveTask(activeTaskIndex + (event.key === "ArrowRight" ? 1 : -1));
      editor.highlightTask(getActiveTask());
      break;
    case "Enter":
      editor.confirmLabels();
      moveFocus(1);
      break;
    case "Backspace":
      editor.undoCorrections();
      break;
    default: {
      const label = labelsByTask[getActiveTask()][Number(event.key) - 1];
      if (!label) return;
      editor.setLabel(getActiveTask(), label);
    }
  }
  event.preventDefault();
}
