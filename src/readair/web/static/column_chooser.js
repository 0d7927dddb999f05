// The controls for how files of conversations are read: their columns, roles, format, sheet and encoding.
import { createElement, getElement } from "./common.js";

// The server's messages use the same captions.
const COLUMN_CAPTIONS = {
  text_column: "Text column",
  speaker_column: "Speaker column",
  role_column: "Role column",
  conversation_column: "Conversation column",
  order_column: "Order column",
};
const OPTIONAL_COLUMNS = ["speaker_column", "role_column", "order_column"];

/** Creates a selector of `values`. Its first option is automatic, and names what was detected. */
function createSelect(values, selectedValue, automaticText) {
  const options = [...new Set([...values, selectedValue])]
    .filter(Boolean)
    .map((value) => createElement("option", { value }, value));
  return createElement("select", {}, createElement("option", { value: "" }, automaticText), ...options);
}

/**
 * Shows the options of `source`. `columns` is the server's description of its files.
 * `onChange` receives the source with the new options.
 */
export function renderColumnChooser(source, { header, formats, detected = {}, speaker_names: names = [] }, onChange) {
  const createField = (name, caption, values) => {
    const value = source.options[name] ?? "";
    const automaticText = !value && detected[name] ? `auto: ${detected[name]}` : "auto";
    const control = values
      ? createSelect(values, value, automaticText)
      : createElement("input", { placeholder: automaticText });
    Object.assign(control, { id: `option-${name}`, value, onchange: applyOptions });
    control.dataset.option = name;
    return createElement("div", {}, createElement("label", { htmlFor: control.id }, caption), control);
  };
  const container = getElement("column-chooser-controls");

  function applyOptions() {
    const entries = [...container.querySelectorAll("[data-option]")].map(({ dataset, value }) => [
      dataset.option,
      value,
    ]);
    onChange({ ...source, options: Object.fromEntries(entries.filter(([, value]) => value.trim())) });
  }

  // A file that is not a table has no header. Its fields are paths, such as `messages.body`, which the user types.
  const getColumnValues = (name) => header.length && [...(OPTIONAL_COLUMNS.includes(name) ? ["none"] : []), ...header];
  const createNamesField = (name, caption) => {
    const field = createField(name, caption);
    field.querySelector("input").setAttribute("list", "speaker-names");
    field.querySelector("input").title = "Names of speakers or values of the role column, separated by commas";
    return field;
  };
  const focusedId = container.contains(document.activeElement) && document.activeElement.id;
  container.replaceChildren(
    ...Object.entries(COLUMN_CAPTIONS).map(([name, caption]) => createField(name, caption, getColumnValues(name))),
    createNamesField("customer", "Customers"),
    createNamesField("agent", "Agents"),
    createElement("datalist", { id: "speaker-names" }, ...names.map((value) => createElement("option", { value }))),
    createField("date_order", "Date order", ["dmy", "mdy", "ymd"]),
    createField("format", "Format", formats),
    createField("sheet", "Sheet"),
    createField("encoding", "Encoding"),
  );
  if (focusedId) getElement(focusedId).focus();
  getElement("column-chooser-title").textContent = `Columns and roles in ${source.name}`;
  getElement("column-chooser").hidden = false;
}

/** Expands or collapses the controls. */
export function setColumnChooserOpen(isOpen) {
  getElement("column-chooser").open = isOpen;
}

/** Expands the controls, and focuses those that override the roles. */
export function focusRoleControls() {
  setColumnChooserOpen(true);
  getElement("option-customer").focus();
}

/** Removes the controls. */
export function clearColumnChooser() {
  getElement("column-chooser").hidden = true;
  for (const id of ["column-chooser-title", "column-chooser-controls"]) getElement(id).replaceChildren();
}
