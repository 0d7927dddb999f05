// The requests of the conversations view. The server keeps no state, so each one has the source files.
//
// A source is `{name, files, options, isMigrated}`. A table is the response for the part `turns`, with its `source`.
import { postForm } from "./common.js";
import { collectCorrections } from "./corrections.js";

const PATH = "v1/page/turns";
const POLL_INTERVAL_MS = 400;
// The allowance for a form's boundaries and headers.
const FORM_OVERHEAD_BYTES = 100_000;

/** Shows the progress of the request `jobId` in `job`, until `signal` is aborted. */
async function pollProgress(jobId, job, signal) {
  const state = JSON.stringify({ part: "progress", job_id: jobId });
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
    if (signal.aborted) return;
    // The request itself reports any failure.
    const counts = await postForm(PATH, { state }, signal)
      .then((response) => response.json())
      .catch(() => null);
    if (counts?.total) job.showProgress(counts.completed, counts.total);
  }
}

/** Posts `source` with `fields`. The predictions of `table`, which is optional, spare the server from tagging again. */
async function postSource(source, table, fields, job) {
  const jobId = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const state = JSON.stringify({ ...source.options, ...fields, is_migrated: source.isMigrated, job_id: jobId });
  const form = Object.fromEntries(source.files.map((file, index) => [index ? `file_${index}` : "file", file]));
  if (table) {
    const byteCount = new Blob([state, table.predictions, ...source.files]).size + FORM_OVERHEAD_BYTES;
    if (byteCount <= table.max_body_bytes) form.predictions = table.predictions;
  }
  const polling = new AbortController();
  pollProgress(jobId, job, polling.signal);
  try {
    return await postForm(PATH, { ...form, state }, job.signal);
  } finally {
    polling.abort();
  }
}

/**
 * Resolves to the table of `source`, or to `{error, columns}` if the server cannot read it.
 * `previousTable` is the table of the same files with other options, or null.
 */
export async function requestTable(source, previousTable, job) {
  const result = await (await postSource(source, previousTable, { part: "turns" }, job)).json();
  if (result.error) return result;
  const predictionBytes = Uint8Array.from(atob(result.predictions), (character) => character.charCodeAt(0));
  return { messages: [], ...result, source, predictions: new Blob([predictionBytes]) };
}

/** Resolves to the response for one part of the view, computed from `table` with the user's corrections. */
export function requestPart(table, part, fields, job) {
  return postSource(table.source, table, { ...fields, part, corrections: collectCorrections(table.rows) }, job);
}
