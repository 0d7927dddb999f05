// Links, search, filters and paging for the transcripts of a conversation report.
// A stored transcript is [conversationIndex, title, [agent, startTime, period, priority], turns].
// A turn is [speaker, text, isAgent, label, percent, label, percent, ...], with one label and one confidence for each
// task. The percent is negative for a label that came from the user.
"use strict";

const CONVERSATION_PAGE_SIZE = 20;
const TURN_PAGE_SIZE = 200;
const TURNS_BEFORE_TARGET = 20;
const TURN_LINK_PATTERN = /^#c(\d+)(?:-t(\d+))?$/;

const data = JSON.parse(document.getElementById("data").textContent);
const transcripts = data.transcripts.map(([index, title, [agent, startTime, period, priority], turns]) => {
  return { index, title, agent, startTime, period, priority, turns };
});
const searchInput = document.getElementById("search");
const agentSelect = document.getElementById("agent");
const periodSelect = document.getElementById("period");
const statusLine = document.getElementById("status");
const conversationList = document.getElementById("conversation-list");
const showMoreButton = document.getElementById("show-more");
const backButton = document.getElementById("back");
const labelSelects = [...document.querySelectorAll("select[data-task]")]; // One for each task, in task order.
const controls = [searchInput, agentSelect, periodSelect, ...labelSelects];
const negativeLabelsByTask = labelSelects.map(({ dataset }) =>
  Object.hasOwn(data.negativeLabels, dataset.task) ? data.negativeLabels[dataset.task] : [],
);
// The web page shows the report from a string, and opens its editor on a message.
const isInWebPage = location.href === "about:srcdoc";

let filteredTranscripts = [];
let turnPredicate = null; // Null if no search or label filter is active.
let lastFollowedLink = null;

/** Create an element. String children become text nodes, never markup. */
function createElement(tagName, properties, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

/** Format a count with its noun, such as "1 turn" or "1,200 turns". */
function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Return a turn's label and confidence for one task. */
function getPrediction(turn, taskIndex) {
  const [label, percent] = turn.slice(3 + 2 * taskIndex);
  return { label, percent };
}

/** Format the text after a label: its confidence, or that it came from the user. */
function formatConfidence(percent) {
  if (percent === null) return "";
  return percent < 0 ? " yours" : ` ${percent}%`;
}

/** Render one task's label of a turn. */
function renderLabel(turn, taskIndex) {
  const { label, percent } = getPrediction(turn, taskIndex);
  const className = negativeLabelsByTask[taskIndex].includes(label) ? "label negative" : "label";
  return createElement("span", { className }, label ?? "", createElement("small", {}, formatConfidence(percent)));
}

/** Render the button that opens a turn in the web page's editor. */
function renderEditButton(conversationIndex, turn) {
  const onclick = () => parent.postMessage({ type: "edit-turn", conversationIndex, turn }, "*");
  return createElement("button", { onclick, ariaLabel: `Edit turn ${turn}` }, "Edit");
}

/** Render the turn of `transcript` at the 0-based `turnIndex`. */
function renderTurn(transcript, turnIndex) {
  const turn = transcript.turns[turnIndex];
  const [speaker, text, isAgent] = turn;
  const labels = labelSelects.map((_, taskIndex) => renderLabel(turn, taskIndex));
  const buttons = isInWebPage ? [renderEditButton(transcript.index, turnIndex + 1)] : [];
  const row = createElement(
    "div",
    { className: isAgent ? "turn agent" : "turn", id: `c${transcript.index}-t${turnIndex + 1}`, tabIndex: -1 },
    createElement("span", { className: "speaker" }, speaker ?? ""),
    createElement("span", { className: "text", dir: "auto" }, text),
    createElement("span", { className: "labels" }, ...labels, ...buttons),
  );
  row.classList.toggle("negative", !isAgent && labels.some((label) => label.classList.contains("negative")));
  row.classList.toggle("match", Boolean(turnPredicate?.(turn, transcript.title)));
  return row;
}

/** Return the indices of the turns to show. In a long conversation, a search shows only matches and their neighbors. */
function selectVisibleTurns({ turns, title }) {
  const indices = [...turns.keys()];
  if (!turnPredicate || turns.length <= TURN_PAGE_SIZE) return indices;
  const isMatch = turns.map((turn) => turnPredicate(turn, title));
  return indices.filter((index) => isMatch[index - 1] || isMatch[index] || isMatch[index + 1]);
}

/** Render a conversation's title, with its priority, agent and start time. */
function renderHeading({ title, agent, startTime, priority }) {
  const time = startTime?.slice(0, 16).replace("T00:00", "").replace("T", " ");
  const details = [priority !== null && `priority ${priority.toFixed(2)}`, agent, time].filter(Boolean);
  return createElement("h3", {}, title, " ", createElement("small", {}, details.join(" · ")));
}

/** Render one page of a conversation's turns from `firstTurnIndex`, with buttons that add the pages around it. */
function renderConversation(transcript, firstTurnIndex = 0) {
  const laterIndices = selectVisibleTurns(transcript);
  const earlierIndices = laterIndices.splice(0, firstTurnIndex);
  const earlierButton = createElement("button", {});
  const laterButton = createElement("button", {});
  const article = createElement("article", { id: `c${transcript.index}` }, renderHeading(transcript));
  article.append(earlierButton, laterButton);

  function showTurns(earlierCount, laterCount) {
    const renderTurns = (indices) => indices.map((index) => renderTurn(transcript, index));
    earlierButton.after(...renderTurns(earlierIndices.splice(Math.max(earlierIndices.length - earlierCount, 0))));
    laterButton.before(...renderTurns(laterIndices.splice(0, laterCount)));
    earlierButton.hidden = earlierIndices.length === 0;
    laterButton.hidden = laterIndices.length === 0;
    earlierButton.textContent = `Show more (${formatCount(earlierIndices.length, "earlier turn")})`;
    laterButton.textContent = `Show more (${formatCount(laterIndices.length, "later turn")})`;
  }

  earlierButton.onclick = () => showTurns(TURN_PAGE_SIZE, 0);
  laterButton.onclick = () => showTurns(0, TURN_PAGE_SIZE);
  showTurns(0, TURN_PAGE_SIZE);
  return article;
}

/** Append the next page of conversations, and update the status line. */
function showMoreConversations() {
  const start = conversationList.children.length;
  const page = filteredTranscripts.slice(start, start + CONVERSATION_PAGE_SIZE);
  conversationList.append(...page.map((transcript) => renderConversation(transcript)));
  const visibleCount = conversationList.children.length;
  const noun = controls.some(({ value }) => value) ? "matching conversation" : "conversation";
  showMoreButton.hidden = visibleCount >= filteredTranscripts.length;
  const total = formatCount(filteredTranscripts.length, noun);
  statusLine.textContent = `Showing ${visibleCount.toLocaleString("en")} of ${total}.`;
}

/** Build the predicate for the current search and label filters, or return null if all are empty. */
function buildTurnPredicate() {
  const query = searchInput.value.trim().toLowerCase();
  const selectedLabels = labelSelects.map((select) => select.value);
  if (!query && !selectedLabels.some(Boolean)) return null;
  return (turn, title) => {
    const [speaker, text] = turn;
    const hasLabels = selectedLabels.every((label, taskIndex) => !label || getPrediction(turn, taskIndex).label === label);
    return hasLabels && [text, speaker, title].some((field) => field?.toLowerCase().includes(query));
  };
}

/** Show the first page of the conversations that match the controls, with `firstTranscript` moved to the top. */
function applyFilters(firstTranscript = null) {
  turnPredicate = buildTurnPredicate();
  filteredTranscripts = transcripts.filter(
    (transcript) =>
      transcript !== firstTranscript &&
      (!agentSelect.value || transcript.agent === agentSelect.value) &&
      (!periodSelect.value || transcript.period === periodSelect.value) &&
      (!turnPredicate || transcript.turns.some((turn) => turnPredicate(turn, transcript.title))),
  );
  if (firstTranscript) filteredTranscripts.unshift(firstTranscript);
  conversationList.replaceChildren();
  showMoreConversations();
}

/** Empty the search and every filter. */
function clearControls() {
  for (const control of controls) control.value = "";
}

/** Show the conversation with `conversationIndex` first, and scroll to its turn with the 1-based `turnNumber`. */
function showTurn(conversationIndex, turnNumber) {
  const transcript = transcripts.find(({ index }) => index === conversationIndex);
  clearControls();
  applyFilters(transcript);
  if (!transcript?.turns[turnNumber - 1]) {
    statusLine.textContent = "That turn is omitted, to keep this file small. A report on fewer days includes it.";
    statusLine.scrollIntoView({ block: "center" });
    return;
  }
  if (turnNumber > TURN_PAGE_SIZE) {
    conversationList.firstChild.replaceWith(renderConversation(transcript, turnNumber - TURNS_BEFORE_TARGET));
  }
  const row = document.getElementById(`c${conversationIndex}-t${turnNumber}`);
  row.classList.add("target");
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block: "center" });
}

/** Show the turn that a fragment such as `#c3-t2` names. Return false if `hash` has another form. */
function showLinkedTurn(hash) {
  const match = TURN_LINK_PATTERN.exec(hash);
  if (match) showTurn(Number(match[1]), Number(match[2] ?? 1));
  return match !== null;
}

/** Follow a link to a turn, to the conversations of an agent or a period, or to a section. */
function followLink(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  // Inside an iframe, the link's default action would navigate to the parent page.
  event.preventDefault();
  const { agent, period } = link.dataset;
  if (agent || period) {
    clearControls();
    agentSelect.value = agent ?? "";
    periodSelect.value = period ?? "";
    applyFilters();
  }
  const hash = link.getAttribute("href");
  if (!showLinkedTurn(hash)) document.querySelector(hash).scrollIntoView();
  lastFollowedLink = link;
  backButton.hidden = !link.closest("table");
}

/** Return to the row whose link was followed last. */
function returnToLink() {
  backButton.hidden = true;
  lastFollowedLink.focus({ preventScroll: true });
  lastFollowedLink.scrollIntoView({ block: "center" });
}

// Without scripts, as in a mail preview, every row of a long table stays visible.
for (const button of document.querySelectorAll(".expand")) {
  button.hidden = false;
  button.parentElement.classList.add("collapsed");
  button.onclick = () => {
    button.hidden = true;
    button.parentElement.classList.remove("collapsed");
  };
}
for (const control of controls) control.oninput = () => applyFilters();
showMoreButton.onclick = showMoreConversations;
backButton.onclick = returnToLink;
document.addEventListener("click", followLink);
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("section details")) details.open = true;
});
addEventListener("hashchange", () => showLinkedTurn(location.hash));
if (!showLinkedTurn(location.hash)) applyFilters();
