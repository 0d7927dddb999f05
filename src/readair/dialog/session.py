"""Streaming inference: labels for one turn at a time."""

import hashlib
import json
import threading
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from itertools import chain

from readair.dialog.language_detection import StreamingLanguageDetector
from readair.dialog.priority import PriorityTracker
from readair.dialog.roles import Role, build_name_key, find_speaker_role
from readair.dialog.routing import MAX_HISTORY_TURNS, LanguageRouter, truncate_history_turn
from readair.dialog.session_state import STATE_LOCATION, SessionState, build_state_error, parse_session_state
from readair.dialog.types import Names, TaggedTurn, Turn, TurnLike, coerce_turn, iter_tagged_turns, list_names
from readair.dialog.windowing import Context
from readair.errors import InputError, format_quoted_list

_DIGEST_LENGTH = 16  # Hexadecimal digits.


class Session:
    """One live conversation, whose turns are labeled as they arrive. Create it with `Tagger.session()`.

    A turn's labels depend only on that turn and earlier turns. Memory and time per turn do not grow with the length
    of the conversation. Calls from several threads run one at a time. Use one session for each conversation.

    Attributes:
        turn_count: The number of turns tagged so far.

    Example:
        >>> tagger = Tagger()
        >>> session = tagger.session()
        >>> session.tag("Ann", "Where is my parcel?").labels["act"]
        'question'
        >>> tagger.session(session.to_json()).turn_count
        1
    """

    def __init__(
        self,
        router: LanguageRouter,
        context: Context,
        state: str | bytes | None,
        *,
        customer: Names,
        agent: Names,
        negative: Names | None,
    ) -> None:
        """Start an empty conversation, or continue from `state`. `Tagger.session` documents the arguments."""
        self._router = router
        self._context: Context = context
        self._roles_by_name_key = _map_names_to_roles(list_names(customer), list_names(agent))
        self._negative = None if negative is None else list_names(negative)
        self._priority_tracker = PriorityTracker(router.primary.saved.manifest.task_labels, self._negative)
        self._model = router.primary
        self._stream = self._model.runtime.create_stream(context)
        self._history: deque[Turn] = deque(maxlen=MAX_HISTORY_TURNS)
        self._language_detector = StreamingLanguageDetector()
        self._has_language_warning = False
        self._lock = threading.Lock()
        self.turn_count = 0
        if state is not None:
            self._restore_state(parse_session_state(state))

    @property
    def priority(self) -> float | None:
        """How dissatisfied the customer is so far, from 0 to 1, or None before their first turn with labels.

        It is the `priority` of a summary of the same turns in context `past`.
        """
        with self._lock:
            return self._priority_tracker.priority

    def tag(self, *turn: TurnLike) -> TaggedTurn:
        """Append a turn to the conversation and label it.

        Args:
            *turn: Either two arguments, `speaker, text`, or one: a `(speaker, text)` pair, a mapping with the key
                `text` and optionally `speaker` and `role`, a `{"role", "content"}` message as in `Tagger.tag`, or a
                string.

        Returns:
            The turn with `labels`, `confidence` and `probabilities` by task. They are empty if the turn is empty or
            in a language that the model does not support.

        Raises:
            InputError: The turn has another type or over 1,000,000 characters. The conversation is unchanged.
        """
        value = turn[0] if len(turn) == 1 else turn
        with self._lock:
            new_turn = coerce_turn(value, f"Turn {self.turn_count + 1}")
            tagged_turn = self._predict_turn(new_turn)
            self._priority_tracker.add_turn(tagged_turn.probabilities, self._find_role(new_turn.speaker, value))
            self.turn_count += 1
        return tagged_turn

    def to_json(self) -> str:
        """Serialize the session, so that `Tagger.session(state)` can continue it in any process.

        Returns:
            A JSON object of a few kilobytes, at any length of the conversation. It can contain recent text, but no
            speaker names.
        """
        with self._lock:
            return SessionState(
                model=self._compute_settings_digest(),
                fallback_model=None if self._model is self._router.primary else self._model.digest[:_DIGEST_LENGTH],
                turn_count=self.turn_count,
                stream=self._stream.export_state(),
                history=[(turn.speaker, turn.text) for turn in self._history],
                languages=self._language_detector.export_state(),
                has_language_warning=self._has_language_warning,
                priority=self._priority_tracker.get_state(),
            ).model_dump_json()

    def _predict_turn(self, turn: Turn) -> TaggedTurn:
        """Detect the language of `turn`, switch the model if necessary, and label the turn."""
        router = self._router
        # The models only compare speakers, and a digest bounds the state whatever the length of a name.
        model_turn = Turn(None if turn.speaker is None else _compute_digest(turn.speaker), turn.text)
        language = self._language_detector.detect_language(model_turn.speaker, turn.text)
        if not router.is_supported(language):
            model_turn = model_turn._replace(text="")
            if not self._has_language_warning:
                self._has_language_warning = True
                router.log_unsupported_turns(Counter([language.code]))
        if router.has_fallback and self._model is router.primary:
            if router.needs_fallback(language):
                self._switch_to_fallback()
            elif not model_turn.is_empty:
                self._history.append(truncate_history_turn(model_turn))
        probabilities = self._model.compute_probabilities(self._stream.predict_logits(model_turn), self._context)
        tasks = router.primary.saved.manifest.task_labels
        return next(iter_tagged_turns([turn], tasks, probabilities, [None if turn.is_empty else language.code]))

    def _switch_to_fallback(self) -> None:
        """Use the fallback model from now on, with the stored turns as its context."""
        self._model = self._router.load_fallback()
        self._stream = self._model.runtime.create_stream(self._context)
        while self._history:
            self._stream.predict_logits(self._history.popleft())

    def _find_role(self, speaker: str | None, value: object) -> Role | None:
        """Return the role that the options give the turn, or else its `role` field, or else its speaker's name."""
        role_name = value.get("role") if isinstance(value, Mapping) else None
        names = [name for name in (speaker, role_name) if isinstance(name, str)]
        listed_roles = (self._roles_by_name_key.get(build_name_key(name)) for name in names)
        return next(filter(None, chain(listed_roles, map(find_speaker_role, reversed(names)))), None)

    def _compute_settings_digest(self) -> str:
        """Hash the primary model and the options under which a stored state has the same meaning."""
        router = self._router
        return _compute_digest(
            json.dumps([router.primary.digest, router.has_fallback, router.any_language, self._negative])
        )

    def _restore_state(self, state: SessionState) -> None:
        """Continue from `state`, or raise `InputError` if it does not belong to this session's models."""
        if state.model != self._compute_settings_digest():
            raise _build_model_mismatch_error("another model, or other values of any_language or negative")
        if state.fallback_model is not None:
            if self._router.has_fallback:
                self._switch_to_fallback()
            if state.fallback_model != self._model.digest[:_DIGEST_LENGTH]:
                raise _build_model_mismatch_error("another version of the multilingual model")
        try:
            self._stream.restore_state(state.stream)
        except ValueError as error:
            raise build_state_error(f"stream: {error}") from None
        try:
            self._priority_tracker.set_state(state.priority)
        except InputError as error:
            raise InputError(error.message, location=STATE_LOCATION) from None
        self._history.extend(Turn(speaker, text) for speaker, text in state.history)
        self._language_detector = StreamingLanguageDetector(state.languages)
        self._has_language_warning = state.has_language_warning
        self.turn_count = state.turn_count


def _map_names_to_roles(customer: Sequence[str], agent: Sequence[str]) -> dict[str, Role]:
    """Return the role of each name by its `build_name_key`, or raise `InputError` if a name has both roles."""
    customer_roles: dict[str, Role] = dict.fromkeys(map(build_name_key, customer), "customer")
    agent_roles: dict[str, Role] = dict.fromkeys(map(build_name_key, agent), "agent")
    if shared_keys := sorted(customer_roles.keys() & agent_roles.keys()):
        raise InputError(f"customer and agent must have no name in common, got {format_quoted_list(shared_keys)}.")
    return customer_roles | agent_roles


def _compute_digest(text: str) -> str:
    """Hash `text` to `_DIGEST_LENGTH` hexadecimal digits."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:_DIGEST_LENGTH]


def _build_model_mismatch_error(cause: str) -> InputError:
    """Build the error for a state that was saved with `cause`."""
    return InputError(
        f"the state was saved with {cause}.",
        location=STATE_LOCATION,
        hint="Use the same model and options, or start a new session and tag the earlier turns again.",
    )
