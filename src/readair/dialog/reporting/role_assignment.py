"""Decide which turns are the customer's and which are an agent's, and describe how that was decided."""

from collections.abc import Sequence
from itertools import chain
from typing import Literal, TypedDict

import polars as pl

from readair.dialog.roles import Role, build_name_key, find_speaker_role
from readair.errors import InputError, format_count, format_option, format_quoted_list

type RoleMethod = Literal["override", "column", "name", "frequency", "first_speaker", "counterpart"]

# An agent is in at least this many times as many conversations as the customer opposite, in most of them.
_MIN_FREQUENCY_RATIO = 2
_MIN_CUSTOMERS_PER_AGENT = 2
# The share of conversations that must fit a pattern. Friends who all talk with each other do not reach it.
_MIN_PATTERN_SHARE = 0.8
_MIN_PATTERN_CONVERSATIONS = 3
_MAX_LISTED_AGENTS = 8

_CONVERSATION = "conversation_index"
_ROLE = pl.col("role")
_IS_AGENT_SIDE = _ROLE.is_in(["agent", "bot"])
_HAS_CUSTOMER = (_ROLE == "customer").any().over(_CONVERSATION)
_IS_UNASSIGNED = _ROLE.is_null() & pl.col("speaker").is_not_null()


class RoleSummary(TypedDict):
    """How the speakers' roles were found.

    Attributes:
        description: The methods and the agents, in words.
        methods: The number of turns whose role each method gave, in order of precedence: `override` (the arguments
            `customer` and `agent`), `column` (a role column or field), `name` (a usual name, such as `caller`),
            `frequency` (an agent is in many conversations), `first_speaker` (the customer opens the conversation) and
            `counterpart` (the other side of a known role). Empty if there are no roles.
        conversations_without_roles: The number of conversations in which every speaker counts as the customer.
    """

    description: str
    methods: dict[str, int]
    conversations_without_roles: int


def assign_roles(turns: pl.DataFrame, customer: Sequence[str] = (), agent: Sequence[str] = ()) -> pl.DataFrame:
    """Find the role of each turn.

    Args:
        turns: The turns in order, with the columns `conversation_index`, `speaker`, `is_speech`, `role_name` (the value
            in the role column) and `source_role` (that value as a `Role`).
        customer: The speakers, or values of the role column, that are customers. Case is ignored. A string that
            is not such a name is split at commas.
        agent: The same for agents.

    Returns:
        One row for each turn, with `role` (a `Role` or null), `role_method`, `is_customer` and `is_agent`. The last two
        say whether the turn counts for that side. In a conversation without roles, both are true for all speech.

    Raises:
        InputError: One of `customer` or `agent` matches nobody, or is in both.
    """
    overrides = _parse_overrides(turns, customer, agent) if customer or agent else {}
    # A row without speech, such as a notice, is not evidence of who takes part.
    frame = turns.with_columns(
        pl.when("is_speech").then(pl.col("speaker", "role_name", "source_role")),
        role=pl.lit(None, pl.String),
        role_method=pl.lit(None, pl.String),
    )
    if overrides:
        for column in ("speaker", "role_name"):
            roles = {name: overrides.get(build_name_key(name)) for name in frame[column].drop_nulls().unique()}
            frame = _fill_roles(frame, _map_names(column, roles), "override")
    speaker_role = pl.col("source_role").drop_nulls().first().over(_CONVERSATION, "speaker")
    frame = _fill_roles(frame, pl.coalesce("source_role", pl.when(_IS_UNASSIGNED).then(speaker_role)), "column")
    frame = _fill_roles_by_name(frame)
    frame = _fill_roles_by_frequency(frame)
    frame = _fill_counterparts(frame)
    frame = _mark_greeting_bot(_fill_first_speakers(frame))
    has_no_roles = _ROLE.is_null().all().over(_CONVERSATION)
    return frame.select(
        "role",
        "role_method",
        is_customer=pl.col("is_speech") & (_ROLE == "customer").fill_null(~_HAS_CUSTOMER),
        is_agent=pl.col("is_speech") & (_IS_AGENT_SIDE.fill_null(False) | has_no_roles),
    )


def summarize_roles(turns: pl.DataFrame, role_columns: Sequence[str]) -> RoleSummary:
    """Describe the result of `assign_roles`, joined to its `turns`. `role_columns` are the inputs' role columns."""
    column_names = f"the role column {format_quoted_list(role_columns)}" if role_columns else "the source's role field"
    descriptions: dict[RoleMethod, str] = {
        "override": "the names that you gave",
        "column": column_names,
        "name": "the speakers' names",
        "frequency": "who appears in many conversations",
        "first_speaker": "who speaks first",
        "counterpart": "who talks with a speaker of known role",
    }
    turn_counts = dict(turns["role_method"].value_counts().iter_rows())
    methods: dict[str, int] = {method: turn_counts[method] for method in descriptions if method in turn_counts}
    unassigned_count = turns.group_by(_CONVERSATION).agg(_ROLE.is_null().all())["role"].sum()
    if methods:
        description = (
            f"Roles were found from {'; then '.join(descriptions[key] for key in descriptions if key in methods)}."
        )
        agents = turns.filter(_IS_AGENT_SIDE)["speaker"].drop_nulls().unique().sort()
        if len(agents):
            description += f" Agents: {format_quoted_list(agents, _MAX_LISTED_AGENTS)}."
        if unassigned_count:
            description += f" In {format_count(int(unassigned_count), 'conversation')} without roles, everyone counts."
    else:
        description = "No customer or agent roles were found, so every speaker counts."
    return RoleSummary(description=description, methods=methods, conversations_without_roles=int(unassigned_count))


def _parse_overrides(turns: pl.DataFrame, customer: Sequence[str], agent: Sequence[str]) -> dict[str, Role]:
    """Map the key of each given name to its role. Raise `InputError` for an unknown name, or one with both roles."""
    known_names = pl.concat([turns["role_name"], turns["speaker"]]).drop_nulls().unique(maintain_order=True)
    known_keys = set(map(build_name_key, known_names))
    values_by_role: dict[Role, Sequence[str]] = {"customer": customer, "agent": agent}
    overrides: dict[str, Role] = {}
    for role, values in values_by_role.items():
        name_lists = ([value] if build_name_key(value) in known_keys else value.split(",") for value in values)
        for name in filter(None, map(str.strip, chain.from_iterable(name_lists))):
            if build_name_key(name) not in known_keys:
                raise InputError(
                    f"No speaker or role is named {format_quoted_list([name])}.",
                    hint=f"Set {format_option(role)} to names among {format_quoted_list(known_names)}."
                    if known_keys
                    else f"The input has no speakers: set {format_option('speaker_column')}.",
                )
            if overrides.setdefault(build_name_key(name), role) != role:
                raise InputError(
                    f"{format_option('customer')} and {format_option('agent')} both name {name!r}.",
                    hint="Give each name one role.",
                )
    return overrides


def _map_names(column: str, roles: dict[str, Role | None]) -> pl.Expr:
    """Build the expression that looks up the values of `column` in `roles`."""
    names, values = pl.Series(list(roles), dtype=pl.String), pl.Series(list(roles.values()), dtype=pl.String)
    return pl.col(column).replace_strict(names, values, default=None, return_dtype=pl.String)


def _fill_roles(frame: pl.DataFrame, roles: pl.Expr, method: RoleMethod) -> pl.DataFrame:
    """Give `roles` to the turns that have no role yet, and record `method` for them."""
    frame = frame.with_columns(role=_ROLE.fill_null(roles))
    return frame.with_columns(pl.col("role_method").fill_null(pl.when(_ROLE.is_not_null()).then(pl.lit(method))))


def _fill_roles_by_name(frame: pl.DataFrame) -> pl.DataFrame:
    """Assign roles by usual names, unless they put all parties on one side, as `user 1` and `user 2` do."""
    named_frame = frame
    for column in ("role_name", "speaker"):
        names = named_frame.filter(_ROLE.is_null())[column].drop_nulls().unique()
        roles = {name: find_speaker_role(name) for name in names}
        named_frame = _fill_roles(named_frame, _map_names(column, roles), "column" if column == "role_name" else "name")
    speakers = named_frame.drop_nulls("speaker")
    is_one_sided = speakers["role"].n_unique() == 1 and speakers["role_method"].eq_missing("name").all()
    has_dialogue = speakers.select(_CONVERSATION, "speaker").unique()[_CONVERSATION].is_duplicated().any()
    return frame if is_one_sided and has_dialogue else named_frame


def _fill_roles_by_frequency(frame: pl.DataFrame) -> pl.DataFrame:
    """Make agents of the speakers who are in many conversations, if the input has the shape of a support team."""
    conversation_count = pl.col("conversation_count")
    participants = (
        frame.filter(_IS_UNASSIGNED, ~_HAS_CUSTOMER)
        .select(_CONVERSATION, "speaker")
        .unique()
        .with_columns(conversation_count=pl.len().over("speaker"))
        .filter(pl.len().over(_CONVERSATION) > 1)
        .with_columns(
            is_frequent=conversation_count >= _MIN_FREQUENCY_RATIO * conversation_count.min().over(_CONVERSATION)
        )
        .with_columns(is_agent=pl.col("is_frequent").mean().over("speaker") > 1 / 2)
    )
    agents = participants.filter("is_agent")
    if not (agents["conversation_count"] >= _MIN_PATTERN_CONVERSATIONS).any():
        return frame
    agent_names = agents["speaker"].unique()
    customer_count = participants["speaker"].n_unique() - len(agent_names)
    has_both_sides = participants.group_by(_CONVERSATION).agg(pl.col("is_agent").n_unique() > 1)["is_agent"]
    if customer_count < _MIN_CUSTOMERS_PER_AGENT * len(agent_names) or not _is_usual(has_both_sides):
        return frame
    return _fill_roles(frame, _map_names("speaker", dict.fromkeys(agent_names, "agent")), "frequency")


def _fill_counterparts(frame: pl.DataFrame) -> pl.DataFrame:
    """Make agents of the others in a conversation with a customer, and customers of the others in one with an agent."""
    role = pl.when(_HAS_CUSTOMER).then(pl.lit("agent")).when(_IS_AGENT_SIDE.any().over(_CONVERSATION))
    is_identified = pl.col("speaker").is_not_null() | pl.col("role_name").is_not_null()
    return _fill_roles(frame, pl.when(is_identified).then(role.then(pl.lit("customer"))), "counterpart")


def _fill_first_speakers(frame: pl.DataFrame) -> pl.DataFrame:
    """Resolve a minority of conversations, such as those of a new agent, if customers open the other ones."""
    opening_roles = frame.group_by(_CONVERSATION).agg(_ROLE.drop_nulls().first())["role"]
    is_majority = opening_roles.count() >= max(opening_roles.null_count(), _MIN_PATTERN_CONVERSATIONS)
    if not (opening_roles.has_nulls() and is_majority and _is_usual(opening_roles.drop_nulls() == "customer")):
        return frame
    is_opener = pl.col("speaker") == pl.col("speaker").drop_nulls().first().over(_CONVERSATION)
    is_opener &= _ROLE.is_null().all().over(_CONVERSATION)
    return _fill_counterparts(_fill_roles(frame, pl.when(is_opener).then(pl.lit("customer")), "first_speaker"))


def _mark_greeting_bot(frame: pl.DataFrame) -> pl.DataFrame:
    """Make a bot of an inferred agent who answers first in most conversations, and hands over to several others."""
    agents = (
        frame.filter(_IS_AGENT_SIDE)
        .drop_nulls("speaker")
        .unique([_CONVERSATION, "speaker"], keep="first", maintain_order=True)
    )
    first_agents = agents.unique(_CONVERSATION, keep="first")
    if first_agents.is_empty():
        return frame
    name = first_agents["speaker"].mode()[0]
    successors = agents.filter((pl.col("speaker").first() == name).over(_CONVERSATION), pl.col("speaker") != name)
    has_handovers = successors.height >= _MIN_PATTERN_CONVERSATIONS and successors["speaker"].n_unique() > 1
    if not (has_handovers and _is_usual(first_agents["speaker"] == name)):
        return frame
    is_inferred = pl.col("role_method").is_in(["frequency", "counterpart"])
    is_bot = (pl.col("speaker") == name) & (_ROLE == "agent") & is_inferred
    return frame.with_columns(role=pl.when(is_bot).then(pl.lit("bot")).otherwise(_ROLE))


def _is_usual(matches: pl.Series) -> bool:
    """Return whether at least `_MIN_PATTERN_SHARE` of `matches` are true."""
    return bool(matches.sum() >= _MIN_PATTERN_SHARE * len(matches))
