"""Selection of the model for each turn, by language.

The primary model is the one that the user selected. The default tagger also has a fallback model, `multilingual`,
which is not opened until a turn is not English. Batch tagging and live sessions apply the same rules from here.
"""

import logging
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np

from readair.array_types import FloatArray
from readair.dialog.language_data import LANGUAGE_NAMES
from readair.dialog.language_detection import ENGLISH, TurnLanguage, resolve_turn_languages
from readair.dialog.loaded_model import LoadedModel
from readair.dialog.model_io import MULTILINGUAL_NAME, SavedModel
from readair.dialog.types import Conversation, Turn
from readair.dialog.windowing import Context
from readair.errors import format_count, format_list, format_option
from readair.parallel.threads import ProgressCallback, ignore_progress

logger = logging.getLogger(__name__)

# In context `past`, the fallback model starts from this much of the conversation, which a session must store.
MAX_HISTORY_TURNS = 8
MAX_HISTORY_TURN_CHARACTERS = 500
# In context `full`, in turns. One foreign sentence must not move a year of English chat to the slower model.
_MAX_FALLBACK_DISTANCE = 100
_MAX_REPORTED_LANGUAGES = 5


@dataclass(frozen=True)
class TurnPredictions:
    """The predictions for the turns of several conversations, in order.

    Attributes:
        conversations: The conversations, in which each turn in an unsupported language has an empty text.
        probabilities: For each task, an array of shape (turn_count, label_count). A row is NaN if its turn has an
            empty text in `conversations`.
        languages: The language code of each turn, or None if the input turn was empty.
        unsupported_counts: The number of turns in each unsupported language.
    """

    conversations: Sequence[Conversation]
    probabilities: dict[str, FloatArray]
    languages: list[str | None]
    unsupported_counts: Counter[str]


@dataclass
class _ModelInput:
    """The conversations for one model.

    Attributes:
        conversations: Whole conversations, or parts of them.
        output_indices: For each of their turns, its index among all input turns, or -1 if it is only context.
    """

    conversations: list[Conversation] = field(default_factory=list)
    output_indices: list[int] = field(default_factory=list)

    def add_turns(self, turns: Conversation, indices: Sequence[int], offset: int, history: Conversation = ()) -> None:
        """Add a conversation of `history` and the `turns` at `indices`. `offset` is the output index of `turns[0]`."""
        if indices:
            self.conversations.append([*history, *(turns[index] for index in indices)])
            self.output_indices += [-1] * len(history) + [offset + index for index in indices]


class LanguageRouter:
    """The models of a tagger, and the rules that assign turns to them. Threads can share a router.

    Attributes:
        primary: The model for every turn that does not go to the fallback model.
        has_fallback: Whether conversations that are not English go to the multilingual model.
        any_language: Whether turns in unsupported languages get labels too.
    """

    def __init__(self, primary: LoadedModel, threads: int | None, *, has_fallback: bool, any_language: bool) -> None:
        """Store the settings. `threads` is the thread count of the fallback model."""
        self.primary = primary
        self.has_fallback = has_fallback
        self.any_language = any_language
        self._threads = threads
        self._fallback: LoadedModel | None = None
        self._lock = threading.Lock()

    def load_fallback(self) -> LoadedModel:
        """Return the fallback model, which the first call loads."""
        with self._lock:
            if self._fallback is None:
                tasks = self.primary.saved.manifest.task_labels
                self._fallback = LoadedModel(self._saved_fallback, self._threads, tasks)
            return self._fallback

    def needs_fallback(self, language: TurnLanguage) -> bool:
        """Return whether a turn in `language` sends its conversation to the fallback model."""
        if language.code == ENGLISH or not self.has_fallback:
            return False
        return self.any_language or language.code in self._saved_fallback.manifest.languages

    def is_supported(self, language: TurnLanguage) -> bool:
        """Return whether a turn in `language` gets labels."""
        codes = self.primary.saved.manifest.languages
        return (
            not codes
            or language.code in codes
            or language.is_neutral
            or self.any_language
            or self.needs_fallback(language)
        )

    def predict_turns(
        self, conversations: Sequence[Conversation], context: Context, progress: ProgressCallback = ignore_progress
    ) -> TurnPredictions:
        """Detect the language of each turn, and predict its probabilities with the model for its conversation."""
        masked_conversations = []
        codes: list[str | None] = []
        unsupported_counts: Counter[str] = Counter()
        fallback_indices: dict[int, Sequence[int]] = {}
        # Detection and the loading of its models and of the fallback model use one thread.
        with self.primary.runtime.prefetch(conversations):
            for conversation_index, turns in enumerate(conversations):
                languages = resolve_turn_languages(turns, context)
                codes += [None if turn.is_empty else item.code for turn, item in zip(turns, languages, strict=True)]
                distinct_languages = set(languages)
                if not all(map(self.is_supported, distinct_languages)):
                    turns = self._mask_unsupported_turns(turns, languages, unsupported_counts)
                if any(map(self.needs_fallback, distinct_languages)):
                    fallback_indices[conversation_index] = self._select_fallback_turns(languages, context)
                masked_conversations.append(turns)
            if fallback_indices:
                self.load_fallback()
        if fallback_indices:
            model_inputs = _split_conversations(masked_conversations, fallback_indices, context)
            probabilities = self._predict_with_both_models(model_inputs, len(codes), context, progress)
        else:
            probabilities = self.primary.predict_probabilities(masked_conversations, context, progress)
        return TurnPredictions(masked_conversations, probabilities, codes, unsupported_counts)

    def log_unsupported_turns(self, turn_counts: Counter[str]) -> None:
        """Log that turns were left without labels, given their number for each language code, if there are any."""
        if not turn_counts:
            return
        descriptions = [
            f"{format_count(count, 'turn')} in {LANGUAGE_NAMES.get(code, 'an unidentified language')}"
            for code, count in turn_counts.most_common()
        ]
        supported_codes = (self._saved_fallback if self.has_fallback else self.primary.saved).manifest.languages
        names = {ENGLISH: "English", **LANGUAGE_NAMES}
        logger.warning(
            "No labels for %s: the %s only %s. To train a model for such turns, label some and run "
            "`readair dialog train`. To tag them anyway, set %s.",
            format_list(descriptions, _MAX_REPORTED_LANGUAGES),
            "bundled models support" if self.has_fallback else "selected model supports",
            format_list(names.get(code, code) for code in supported_codes),
            format_option("any_language"),
        )

    @cached_property
    def _saved_fallback(self) -> SavedModel:
        """The fallback model's manifest, which is enough to decide whether to load its graphs."""
        return SavedModel.load(MULTILINGUAL_NAME)

    def _mask_unsupported_turns(
        self, turns: Conversation, languages: Sequence[TurnLanguage], unsupported_counts: Counter[str]
    ) -> Conversation:
        """Empty the text of each turn in an unsupported language, and add it to `unsupported_counts`."""
        masked_turns = list(turns)
        for index, language in enumerate(languages):
            if not self.is_supported(language):
                masked_turns[index] = masked_turns[index]._replace(text="")
                unsupported_counts[language.code] += 1
        return masked_turns

    def _select_fallback_turns(self, languages: Sequence[TurnLanguage], context: Context) -> Sequence[int]:
        """Return the indices of the turns whose context contains a turn that needs the fallback model."""
        indices = (index for index, language in enumerate(languages) if self.needs_fallback(language))
        if context == "none":
            return list(indices)
        if context == "past":
            return range(next(indices), len(languages))
        is_selected = np.zeros(len(languages), np.bool_)
        for index in indices:
            is_selected[max(index - _MAX_FALLBACK_DISTANCE, 0) : index + _MAX_FALLBACK_DISTANCE + 1] = True
        selected_indices: list[int] = np.flatnonzero(is_selected).tolist()
        return selected_indices

    def _predict_with_both_models(
        self, model_inputs: Sequence[_ModelInput], turn_count: int, context: Context, progress: ProgressCallback
    ) -> dict[str, FloatArray]:
        """Run the primary and the fallback model on their inputs, and merge the rows in the order of the turns."""
        tasks = self.primary.saved.manifest.task_labels
        merged = {task: np.empty((turn_count, len(labels))) for task, labels in tasks.items()}
        completed_count = 0
        for model, model_input in zip((self.primary, self.load_fallback()), model_inputs, strict=True):
            if not model_input.conversations:
                continue
            output_indices = np.array(model_input.output_indices)
            is_output = output_indices >= 0
            output_counts = completed_count + np.cumsum([0, *is_output])

            def report_progress(count: int, _total: int, output_counts: np.ndarray = output_counts) -> None:
                """Report one model's progress as that of both."""
                progress(int(output_counts[count]), turn_count)

            probabilities = model.predict_probabilities(model_input.conversations, context, report_progress)
            for task in tasks:
                merged[task][output_indices[is_output]] = probabilities[task][is_output]
            completed_count = int(output_counts[-1])
        return merged


def truncate_history_turn(turn: Turn) -> Turn:
    """Return `turn` as the fallback model reads it when it precedes the switch to that model."""
    # The tokenizer drops lone surrogates too, and JSON in UTF-8 cannot hold them.
    return Turn(turn.speaker, turn.text.lstrip()[:MAX_HISTORY_TURN_CHARACTERS].encode(errors="ignore").decode())


def _select_history(earlier_turns: Iterable[Turn]) -> Conversation:
    """Return the fallback model's context, from the turns before the switch in reverse order."""
    turns = islice((turn for turn in earlier_turns if not turn.is_empty), MAX_HISTORY_TURNS)
    return [truncate_history_turn(turn) for turn in turns][::-1]


def _split_conversations(
    conversations: Sequence[Conversation], fallback_indices: dict[int, Sequence[int]], context: Context
) -> tuple[_ModelInput, _ModelInput]:
    """Build the inputs of the primary and the fallback model, given the latter's turn indices by conversation index."""
    primary_input, fallback_input = _ModelInput(), _ModelInput()
    offset = 0
    for conversation_index, turns in enumerate(conversations):
        indices = fallback_indices.get(conversation_index, ())
        history = _select_history(reversed(turns[: indices[0]])) if indices and context == "past" else ()
        fallback_input.add_turns(turns, indices, offset, history)
        primary_input.add_turns(turns, sorted(set(range(len(turns))).difference(indices)), offset)
        offset += len(turns)
    return primary_input, fallback_input
