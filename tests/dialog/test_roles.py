"""Tests for the normalization of role names."""

import polars as pl
import pytest

from readair.dialog.roles import find_speaker_role, parse_role, parse_roles

NAMES = [" End-User", "ADMIN", "assistant", "Ann", None]
EXPECTED_ROLES = ["customer", "agent", "bot", None, None]


def test_parse_role_any_case_returns_normalized_role():
    assert list(map(parse_role, NAMES)) == EXPECTED_ROLES


def test_parse_roles_column_returns_normalized_roles():
    assert parse_roles(pl.Series(NAMES)).to_list() == EXPECTED_ROLES


@pytest.mark.parametrize(
    ("speaker", "expected_role"),
    [
        ("Caller", "customer"),
        ("Visitor 12", "customer"),
        ("Dana (Support)", "agent"),
        ("Customer Care", "agent"),
        ("@AcmeHelp", "agent"),
        ("support_bot", "bot"),
        ("KUNDE", "customer"),
        ("Usuário 7", "customer"),
        ("Atención al cliente", "agent"),
        ("Оператор Ольга", "agent"),
        ("客服小王", "agent"),
        ("客户经理", "agent"),
        ("顾客123", "customer"),
        ("智能客服", "bot"),
        ("王小明", None),
        ("Abbot", None),
        ("Ai Tanaka", None),
        ("ann@home-care.example", None),
        (None, None),
    ],
)
def test_find_speaker_role_name_returns_role_of_its_words(speaker, expected_role):
    assert find_speaker_role(speaker) == expected_role


def test_find_speaker_role_listed_name_overrides_usual_name():
    assert find_speaker_role("Agent Smith", customer=["agent  smith"]) == "customer"
    assert find_speaker_role("user", agent=["USER"]) == "agent"
