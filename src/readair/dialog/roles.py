"""The normalized roles of speakers, and the names that sources use for them."""

import re
import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import polars as pl

type Role = Literal["customer", "agent", "bot"]

# Words that give a role both alone and in a longer name, in the languages of the multilingual model.
_TRANSLATED_WORDS_BY_ROLE: dict[Role, tuple[str, ...]] = {
    "bot": ("assistent", "asistente", "assistente", "robô", "бот", "ассистент"),
    "agent": (
        "agentin", "mitarbeiter", "mitarbeiterin", "berater", "beraterin", "kundenberater", "kundenberaterin",
        "kundenservice", "kundendienst", "agente", "asesor", "asesora", "soporte", "atención", "servicio", "operador",
        "operadora", "atendente", "atendimento", "suporte", "conseiller", "conseillère", "opérateur", "operatore",
        "operatrice", "assistenza", "servizio", "оператор", "агент", "поддержка", "поддержки",
    ),
    "customer": (
        "kunde", "kundin", "nutzer", "benutzer", "besucher", "anrufer", "cliente", "clienta", "usuario", "usuaria",
        "usuário", "usuária", "visitante", "consumidor", "utilisateur", "visiteur", "utente", "клиент", "пользователь",
        "посетитель",
    ),
}  # fmt: skip
# The same for Chinese and Japanese, which have no spaces between words.
_SUBSTRINGS_BY_ROLE: dict[Role, tuple[str, ...]] = {
    "bot": ("机器人", "機器人", "助手", "智能客服", "ボット"),
    "agent": (
        "客服", "坐席", "座席", "客户服务", "客戶服務", "客户经理", "客戶經理", "オペレーター", "サポート", "担当者",
    ),
    "customer": (
        "客户", "客戶", "用户", "用戶", "顾客", "顧客", "访客", "訪客", "买家", "買家", "お客様", "お客さま",
        "ユーザー",
    ),
}  # fmt: skip
_NAMES_BY_ROLE: dict[Role, tuple[str, ...]] = {
    "customer": (
        "customer", "user", "end-user", "end_user", "end user", "enduser", "human", "client", "visitor", "caller",
        "contact", "lead", "requester", "consumer", "guest", "prompter",
    ),
    "agent": ("agent", "admin", "operator", "support", "staff", "supervisor", "representative", "teammate"),
    "bot": ("bot", "assistant", "ai", "model", "gpt", "chatbot", "custom_bot", "virtual agent"),
}  # fmt: skip
_TOOL_ROLES = (
    "tool", "function", "function_call", "function_response", "observation", "tool_call", "tool_response", "ipython",
)  # fmt: skip

# Words that give a role to a longer name, in order of precedence: `Support bot` is a bot, and `Customer care` an agent.
_WORDS_BY_ROLE: dict[Role, frozenset[str]] = {
    "bot": frozenset(("bot", "chatbot", "assistant")),
    "agent": frozenset((
        "agent", "support", "helpdesk", "help", "care", "cares", "service", "services", "success", "operator",
        "representative", "rep", "advisor", "adviser", "supervisor", "staff",
    )),
    "customer": frozenset(("customer", "user", "caller", "client", "visitor", "guest")),
}  # fmt: skip
_UPPERCASE, _LOWERCASE = "[A-ZÀ-ÞА-ЯЁ]", "[a-zß-ÿа-яё]"
_WORD_PATTERN = re.compile(f"{_UPPERCASE}?{_LOWERCASE}+|{_UPPERCASE}+(?!{_LOWERCASE})")

ROLES_BY_NAME: dict[str, Role] = {
    name: role
    for names_by_role in (_NAMES_BY_ROLE, _TRANSLATED_WORDS_BY_ROLE, _SUBSTRINGS_BY_ROLE)
    for role, names in names_by_role.items()
    for name in names
}
SYSTEM_MESSAGE = "system message"
TOOL_MESSAGE = "tool message"
# The lowercase role names whose messages are not speech, each with the noun that counts them in a log line.
NON_SPEECH_ROLES = dict.fromkeys(("system", "developer"), SYSTEM_MESSAGE) | dict.fromkeys(_TOOL_ROLES, TOOL_MESSAGE)


def parse_role(name: object) -> Role | None:
    """Return the role that `name` denotes, such as `customer` for `End-User`, or None."""
    return ROLES_BY_NAME.get(name.strip().lower()) if isinstance(name, str) else None


def parse_roles(names: pl.Series) -> pl.Series:
    """Apply `parse_role` to a column."""
    # `Tagger.tag` imports this module, and does not need polars.
    from readair.io.conversion import cast_to_text

    keys = cast_to_text(names).str.strip_chars().str.to_lowercase()
    return keys.replace_strict(ROLES_BY_NAME, default=None, return_dtype=keys.dtype)


def find_speaker_role(speaker: str | None, customer: Iterable[str] = (), agent: Iterable[str] = ()) -> Role | None:
    """Find the role that a speaker's name alone gives.

    Args:
        speaker: The speaker's name.
        customer: The names of customers, ignoring case. They override the usual names.
        agent: The names of agents, likewise.

    Returns:
        The role of a listed name, of a usual name such as `caller`, or of a name with a usual word, such as
        `Visitor 12` or `Dana (Support)`. Otherwise None.
    """
    if speaker is None:
        return None
    key = build_name_key(speaker)
    if key in map(build_name_key, customer):
        return "customer"
    if key in map(build_name_key, agent):
        return "agent"
    if role := parse_role(speaker):
        return role
    # The domain of an address names the speaker's employer, such as `ann@home-care.example`.
    name = speaker.lstrip("@").partition("@")[0]
    words = {word.lower() for word in _WORD_PATTERN.findall(name)}
    for role, role_words in _WORDS_BY_ROLE.items():
        has_word = words & role_words or words.intersection(_TRANSLATED_WORDS_BY_ROLE[role])
        if has_word or (not name.isascii() and any(substring in name for substring in _SUBSTRINGS_BY_ROLE[role])):
            return role
    return None


def build_name_key(name: str) -> str:
    """Normalize the case, whitespace and Unicode form of a name, for comparison."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())
