"""Batch inference: labels for conversations and tables, from a saved model.

Methods import polars, the readers and sessions when they need them, so that a first `tag` does not wait for them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING

from readair.array_types import FloatArray
from readair.dialog.loaded_model import LoadedModel
from readair.dialog.model_io import ModelPath, SavedModel
from readair.dialog.routing import LanguageRouter, TurnPredictions
from readair.dialog.types import (
    Conversation,
    Names,
    TaggedTurn,
    TurnLike,
    coerce_conversation,
    iter_tagged_turns,
)
from readair.dialog.windowing import Context
from readair.errors import InputError
from readair.parallel.threads import ProgressCallback, ignore_progress

if TYPE_CHECKING:
    import polars as pl

    from readair.dialog.formats import ConversationSource, ReadOptions, Transcript
    from readair.dialog.session import Session

# Tables are tagged in chunks, so that only one chunk of turns exists as Python objects.
_CHUNK_TURN_COUNT = 50_000


class Tagger:
    """Labels each turn of a conversation, for every task of a model.

    A tagger runs on the CPU, and uses the network only to download an `hf://` model. Threads can share one. Empty
    turns get no labels.

    Args:
        model: By default, the built-in model labels English conversations, and the multilingual model labels those
            with turns in its other languages. Any other value selects one model for all turns: `"builtin"`,
            `"multilingual"`, a directory that `readair.dialog.training.train` or `distil` wrote, or such a directory
            on the Hugging Face hub as `"hf://OWNER/NAME"` or `"hf://OWNER/NAME@REVISION"`.
        context: The turns that a turn's labels may depend on: `"full"` (earlier and later turns), `"past"` (earlier
            turns) or `"none"`. The default is the widest context that the model was trained for.
        threads: The number of inference threads. The default is the number of available CPUs.
        any_language: Whether to label turns in every language. By default, turns in a language that the model does
            not support get no labels, and one warning is logged.

    Attributes:
        model: The model's `directory` and `manifest`. By default, those of the built-in model.
        context: The context that the methods use by default.

    Raises:
        InputError: The model is missing, corrupt or from a newer release; it was not trained for `context`; or
            `threads` is less than 1.

    Example:
        >>> tagger = Tagger()
        >>> turns = tagger.tag([("Ann", "Where is my parcel?"), ("Bo", "It left today.")])
        >>> turns[0].labels["act"]
        'question'
    """

    def __init__(
        self,
        model: ModelPath | None = None,
        *,
        context: str | None = None,
        threads: int | None = None,
        any_language: bool = False,
    ) -> None:
        """Load the model and verify its checksums."""
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, got {threads}.")
        self.model = SavedModel.load(model)
        primary = LoadedModel(self.model, threads)
        self._router = LanguageRouter(primary, threads, has_fallback=model is None, any_language=any_language)
        self.context: Context = primary.resolve_context(context or self.model.manifest.contexts[0])

    @property
    def name(self) -> str:
        """The model's description for messages, such as `the built-in model` or `the model DIRECTORY_NAME`."""
        return f"{self.model.name} for each language" if self._router.has_fallback else self.model.name

    @property
    def tasks(self) -> dict[str, list[str]]:
        """The labels of each task, such as `{"act": ["inform", "question"]}`."""
        return self.model.manifest.task_labels

    def tag(self, turns: Iterable[TurnLike], *, context: str | None = None) -> list[TaggedTurn]:
        """Label the turns of one conversation.

        Args:
            turns: The turns in order. Each is a `(speaker, text)` pair, a mapping with the key `text` and optionally
                `speaker`, a `{"role", "content"}` message, or a string. None is an empty turn. A message's content
                may be a list of parts; system and tool messages are returned as empty turns, without labels.
            context: Overrides the tagger's context.

        Returns:
            A `TaggedTurn` for each turn, with `labels`, `confidence` and `probabilities` by task, and its `language`.

        Raises:
            InputError: A turn has another type or over 1,000,000 characters, or the model does not support `context`.
        """
        return self.tag_many([turns], context=context)[0]

    def tag_many(
        self, conversations: Iterable[Iterable[TurnLike]], *, context: str | None = None
    ) -> list[list[TaggedTurn]]:
        """Label several conversations in parallel. No conversation changes the labels of another.

        Args:
            conversations: The conversations, each in the form that `tag` accepts.
            context: Overrides the tagger's context.

        Returns:
            The result of `tag` for each conversation.

        Raises:
            InputError: As for `tag`.
        """
        inputs = [coerce_conversation(turns, number) for number, turns in enumerate(conversations, start=1)]
        predictions = self.predict_turns(inputs, context=context)
        tagged_turns = iter_tagged_turns(
            chain.from_iterable(inputs), self.tasks, predictions.probabilities, predictions.languages
        )
        return [list(islice(tagged_turns, len(turns))) for turns in inputs]

    def tag_table(
        self,
        data: ConversationSource,
        *,
        context: str | None = None,
        probabilities: bool = False,
        options: ReadOptions | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> pl.DataFrame:
        """Label the turns of files or data frames.

        Args:
            data: The path of a file, directory or zip archive; a polars or pandas data frame; or a list of these.
            context: Overrides the tagger's context.
            probabilities: Whether to add a column `prob_<task>_<label>` for every label.
            options: The format, columns, sheet or encoding, where detection is not enough.
            progress: Called with the number of tagged turns and the total.

        Returns:
            The input's rows in their original order, with `pred_<task>` (the label) and `prob_<task>` (its
            probability) appended. These replace earlier columns of the same names, and are null for a turn without
            labels. The last column is `language`, or `detected_language` if the input has its own `language`. Several
            inputs give one table, whose first column is `file`.

        Raises:
            InputError: `data` cannot be read as conversations, or the model does not support `context`.
        """
        from readair.dialog.formats import load_transcripts
        from readair.dialog.predictions import append_predictions

        transcripts = load_transcripts(data, options)
        predictions = self.predict_transcripts(
            transcripts, context=context, probabilities=probabilities, progress=progress
        )
        return append_predictions(transcripts, predictions, self.tasks)

    def session(
        self,
        state: str | bytes | None = None,
        *,
        customer: Names = (),
        agent: Names = (),
        negative: Names | None = None,
    ) -> Session:
        """Start or continue a live conversation, whose turns are labeled one at a time.

        Args:
            state: A result of `Session.to_json` to continue from. It does not store the other arguments, so pass
                them again.
            customer: The names of the customers, whose turns determine `Session.priority`. Other speakers take their
                role from a turn's `role` field or from a usual name such as `user`.
            agent: The names of the agents, whose turns do not count. Until a customer has spoken, every speaker
                without a role counts.
            negative: The labels that raise the priority, each as `label` or `task=label`. The default is the common
                negative labels.

        Returns:
            A `Session` that shares this tagger's model. Its labels equal those of context `past`, or of context `none`
            for a model that was trained without context.

        Raises:
            InputError: The model needs later turns; `negative` has an unknown label; a name has both roles; or
                `state` is invalid, from a newer release, or from a session with another model, `any_language` or
                `negative`.
        """
        from readair.dialog.session import Session

        manifest = self.model.manifest
        is_context_free = "past" not in manifest.contexts and "none" in manifest.contexts and not manifest.recurrent
        context = self._resolve_context("none" if is_context_free else "past")
        return Session(self._router, context, state, customer=customer, agent=agent, negative=negative)

    def predict_transcripts(
        self,
        transcripts: Sequence[Transcript],
        *,
        context: str | None = None,
        probabilities: bool = False,
        progress: ProgressCallback = ignore_progress,
    ) -> list[pl.DataFrame]:
        """Predict the columns that `tag_table` appends, for transcripts that are already loaded.

        The transcripts share inference batches, one progress total and one language warning.

        Args:
            transcripts: The result of `readair.dialog.formats.load_transcripts`.
            context: Overrides the tagger's context.
            probabilities: Whether to add a column `prob_<task>_<label>` for every label.
            progress: Called with the number of tagged turns and the total.

        Returns:
            A frame for each transcript, with one row for each turn, ordered by conversation and then by turn.
        """
        import polars as pl

        from readair.dialog.predictions import build_prediction_frame

        turn_counts = [transcript.frame.height for transcript in transcripts]
        conversations = chain.from_iterable(transcript.conversations for transcript in transcripts)
        resolved_context = self._resolve_context(context)
        unsupported_counts: Counter[str] = Counter()
        chunk_frames = []
        completed_count = 0
        for chunk in _iter_chunks(conversations):
            chunk_progress = partial(_report_chunk_progress, progress, completed_count, sum(turn_counts))
            result = self._router.predict_turns(chunk, resolved_context, chunk_progress)
            chunk_frames.append(
                build_prediction_frame(self.tasks, result.probabilities, result.languages, by_label=probabilities)
            )
            unsupported_counts += result.unsupported_counts
            completed_count += chunk_frames[-1].height
        self._router.log_unsupported_turns(unsupported_counts)
        return _split_rows(pl.concat(chunk_frames), turn_counts)

    def predict_turns(
        self,
        conversations: Sequence[Conversation],
        *,
        context: str | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> TurnPredictions:
        """Predict the language and the calibrated probabilities of each turn, as `tag_many` does, but as arrays.

        Args:
            conversations: Sequences of `readair.dialog.types.Turn`.
            context: Overrides the tagger's context.
            progress: Called with the number of tagged turns and the total.

        Returns:
            `probabilities`, with an array of shape (turn_count, label_count) for each task, in which the row of a turn
            without labels is NaN; `languages`; and `conversations`, in which those turns are empty.
        """
        predictions = self._router.predict_turns(conversations, self._resolve_context(context), progress)
        self._router.log_unsupported_turns(predictions.unsupported_counts)
        return predictions

    def predict_probabilities(
        self,
        conversations: Sequence[Conversation],
        *,
        context: str | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> dict[str, FloatArray]:
        """Predict calibrated probabilities with `model` alone, without checking the language.

        Args:
            conversations: Sequences of `readair.dialog.types.Turn`.
            context: Overrides the tagger's context.
            progress: Called with the number of tagged turns and the total.

        Returns:
            For each task, an array of shape (turn_count, label_count) with the turns of all conversations in order.
            The row of an empty turn is NaN.
        """
        return self._router.primary.predict_probabilities(conversations, self._resolve_context(context), progress)

    def _resolve_context(self, context: str | None) -> Context:
        """Return the trained context that serves `context`, by default the tagger's, or raise `InputError`."""
        return self._router.primary.resolve_context(context or self.context)


def resolve_tagger(model: Tagger | ModelPath | None, context: str | None = None) -> Tagger:
    """Return `model` if it is a `Tagger`, and otherwise load it with the default context `context`."""
    return model if isinstance(model, Tagger) else Tagger(model, context=context)


def _iter_chunks(conversations: Iterable[Conversation]) -> Iterator[list[Conversation]]:
    """Yield lists of whole conversations, ending each list when it reaches `_CHUNK_TURN_COUNT` turns."""
    chunk = []
    turn_count = 0
    for turns in conversations:
        chunk.append(turns)
        turn_count += len(turns)
        if turn_count >= _CHUNK_TURN_COUNT:
            yield chunk
            chunk = []
            turn_count = 0
    if chunk:
        yield chunk


def _report_chunk_progress(
    progress: ProgressCallback, chunk_offset: int, total_count: int, completed_count: int, _chunk_size: int
) -> None:
    """Report the progress within a chunk as the progress of the whole job."""
    progress(chunk_offset + completed_count, total_count)


def _split_rows(frame: pl.DataFrame, row_counts: Iterable[int]) -> list[pl.DataFrame]:
    """Split `frame` into consecutive slices of the given lengths."""
    slices = []
    offset = 0
    for row_count in row_counts:
        slices.append(frame.slice(offset, row_count))
        offset += row_count
    return slices
