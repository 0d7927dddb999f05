// The entry point: switches between the two views, and passes dropped files to the current one.
import * as air from "./air.js";
import { getElement, showError } from "./common.js";
import * as conversations from "./conversations.js";

/** Returns the name of the view that the URL selects. */
function getViewName() {
  return location.hash === "#air" ? "air" : "conversations";
}

/** Shows the current view, and marks its navigation link. */
function showCurrentView() {
  for (const link of document.querySelectorAll("nav a")) {
    const viewName = link.hash.slice(1);
    const isCurrent = viewName === getViewName();
    link.ariaCurrent = isCurrent ? "page" : null;
    getElement(`${viewName}-view`).hidden = !isCurrent;
  }
}

/** Passes dropped files to the current view. */
function loadDroppedFiles(files) {
  if (files.length === 0) return;
  if (getViewName() === "conversations") conversations.loadFiles(...files);
  else if (files.length === 1) air.loadFile(files[0]);
  else showError(getElement("air-status"), `This view reads one file, got ${files.length}. Put them in one zip file.`);
}

/** Highlights the drop zone while a file is dragged over the page, and loads the file when it is dropped. */
function handleDragEvent(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") loadDroppedFiles(event.dataTransfer.files);
}

addEventListener("hashchange", showCurrentView);
for (const eventType of ["dragover", "dragleave", "drop"]) addEventListener(eventType, handleDragEvent);
showCurrentView();
