// The controls of the summary and the report: the time range, the grouping and the negative labels.
import { replaceOptions } from "./air_options.js";
import { getElement } from "./common.js";

const container = getElement("analysis-options");

/** Returns the non-empty request fields of `part`, which is "summary" or "report". */
export function getAnalysisFields(part) {
  const entries = [...container.elements].map(({ name, value }) => [name, name === "group_by" ? value : value.trim()]);
  return Object.fromEntries(entries.filter(([name, value]) => value && (part === "summary" || name !== "group_by")));
}

/** Shows the controls that apply in the display `mode`. Those with a value also apply to downloads in every mode. */
export function showAnalysisOptions(mode) {
  const hasValues = Object.keys(getAnalysisFields("summary")).length > 0;
  container.hidden = !(mode === "summary" || mode === "report" || hasValues);
  getElement("group-by-field").hidden = mode === "report";
  getElement("interval").options[0].text = mode === "report" ? "auto" : "none";
}

/** Offers the columns that the summary can be grouped by. */
export function setGroupColumns(names) {
  replaceOptions(getElement("group-by"), [["", "none"], ...names.map((name) => [name])]);
}

/** Empties every control. */
export function resetAnalysisOptions() {
  for (const control of container.elements) control.value = "";
  setGroupColumns(["agent"]);
}
