"""Unanswered questions and commitments follow the definitions in docs/summaries.md."""

import pytest
from helpers.reporting import make_support_frame

from readair.dialog import report, summarize

QUESTION = ("customer", "Where is my parcel?", "n", "question")


def count_follow_ups(turns, column, **columns):
    """Return the value of `column` in the summary of one conversation."""
    return summarize(make_support_frame(turns, **columns)).conversations[column].item()


@pytest.mark.parametrize(
    ("reply", "expected_count"),
    [
        ("It left today.", 0),
        ("What is your order number?", 0),
        ("Done. Have a nice day!", 0),
        ("Thanks for waiting, it ships on Monday.", 0),
        ("No.", 0),
        ("Thank you for contacting us, have a great day!", 1),
        ("Hi, Ann! One moment please.", 1),
        ("I’m sorry for the inconvenience. Let me check that for you.", 1),
        ("Is there anything else I can help you with?", 1),
        ("", 1),
        ("Hi Ann, my name is Tom. Sure, let me check.", 1),
        ("Thanks for reaching out. An agent will be with you shortly.", 1),
        ("Sure. Have a nice day!", 0),
        pytest.param("Vielen Dank für Ihre Nachricht. Einen schönen Tag noch!", 1, id="de-sign-off"),
        pytest.param("Scho\u0308nen\xa0Tag!", 1, id="nfd-and-no-break-space"),
        pytest.param("Hallo Frau Weber, es kommt morgen.", 0, id="de-answer"),
        pytest.param("¡Hola! Un momento, por favor.", 1, id="es-wait"),
        pytest.param("Merci de votre patience, bonne journée !", 1, id="fr-sign-off"),
        pytest.param("Grazie per averci contattato, buona giornata!", 1, id="it-sign-off"),
        pytest.param("Obrigado pelo contato e tenha um ótimo dia!", 1, id="pt-sign-off"),
        pytest.param("Здравствуйте! Одну минуту, сейчас проверю.", 1, id="ru-wait"),
        pytest.param("好的，請稍等。", 1, id="zh-wait"),
        pytest.param("您好，明天送到。", 0, id="zh-answer"),
        pytest.param("確認いたしますので、少々お待ちください。", 1, id="ja-wait"),
    ],
)
def test_unanswered_reply_counts_unless_only_courtesy(reply, expected_count):
    assert count_follow_ups([QUESTION, ("agent", reply)], "unanswered_questions") == expected_count


@pytest.mark.parametrize(
    ("turns", "expected_count"),
    [
        pytest.param([("agent", "It left."), QUESTION, ("customer", "Refund it.", "n", "directive")], 2, id="last"),
        pytest.param([QUESTION, QUESTION, ("agent", "It left.")], 0, id="one-reply-to-two"),
        pytest.param([("customer", "Hi."), ("agent", "Which order?", "n", "question")], 0, id="agent-question"),
        pytest.param([("agent", "It left."), ("customer", "Have a nice day", "n", "directive")], 0, id="sign-off"),
        pytest.param([("agent", "Bonjour."), ("customer", "Où est mon colis ?", None, None)], 1, id="no-labels"),
        pytest.param([("Ann", *QUESTION[1:]), ("Bo", "At the depot.")], 0, id="friend-replies"),
        pytest.param([("Bo", "Morning."), ("Ann", *QUESTION[1:]), ("Ann", "It is late.")], 1, id="own-reply"),
        pytest.param([(None, *QUESTION[1:]), (None, "At the depot.")], 0, id="no-speakers"),
    ],
)
def test_unanswered_count_depends_on_who_speaks_later(turns, expected_count):
    assert count_follow_ups(turns, "unanswered_questions") == expected_count


@pytest.mark.parametrize(
    ("text", "act", "expected_count"),
    [
        ("I'll refund it today.", "commissive", 1),
        ("Consider it refunded.", "commissive", 1),
        ("I can't refund it, but I will send a new one.", "commissive", 1),
        ("I’ll refund it. Which card did you use?", "question", 1),
        ("We cannot refund it.", "commissive", 0),
        ("We will not refund it.", "commissive", 0),
        ("I've sent a new one.", "commissive", 0),
        ("Let me check.", "commissive", 0),
        ("I'll need your order number.", "directive", 0),
        ("It left today.", "inform", 0),
        pytest.param("We can't replace the front camera.", "commissive", 0, id="en-like-french-future"),
        pytest.param("Voy a casa.", "inform", 0, id="es-not-future"),
        pytest.param("Je vais bien, et vous ?", "question", 0, id="fr-not-future"),
        pytest.param("我们会员有折扣。", "inform", 0, id="zh-not-future"),
        pytest.param("Leider können wir den Betrag nicht erstatten.", "commissive", 0, id="de-refusal"),
        pytest.param("Wir werden das nicht erstatten.", "commissive", 0, id="de-negated"),
        pytest.param("Ya le he enviado la factura.", "commissive", 0, id="es-completed"),
        pytest.param("Nous ne pouvons pas rembourser.", "commissive", 0, id="fr-refusal"),
        pytest.param("Purtroppo non possiamo rimborsare.", "commissive", 0, id="it-refusal"),
        pytest.param("Vou precisar do seu CPF.", "directive", 0, id="pt-false-future"),
        pytest.param("Мы не можем вернуть деньги.", "commissive", 0, id="ru-refusal"),
        pytest.param("抱歉，这个无法退款。", "commissive", 0, id="zh-refusal"),
        pytest.param("返金はできません。", "commissive", 0, id="ja-refusal"),
    ],
)
def test_commitments_count_promises_only(text, act, expected_count):
    assert count_follow_ups([QUESTION, ("agent", text, "n", act)], "commitments") == expected_count


def test_commitments_customer_promise_is_not_counted():
    assert count_follow_ups([("customer", "I'll send it.", "n", "commissive"), ("agent", "Good.")], "commitments") == 0


def test_commitments_corrected_act_overrides_text():
    assert count_follow_ups([QUESTION, ("agent", "I'll be honest.")], "commitments", act=[None, "inform"]) == 0


@pytest.mark.parametrize(
    ("text", "expected_due"),
    [
        ("It left today. I'll call you tomorrow morning.", "tomorrow morning"),
        ("We will refund it within 3-5 working days.", "within 3-5 working days"),
        ("I'll reply by Friday.", "by Friday"),
        ("I'll refund it.", None),
        pytest.param("Ich werde es bis Freitag schicken. Ihre Adresse?", "bis Freitag", id="de"),
        pytest.param("Le enviaré otro en 3 días hábiles.", "en 3 días hábiles", id="es"),
        pytest.param("Je vous rappellerai demain matin.", "demain matin", id="fr"),
        pytest.param("La ricontatterò entro domani.", "entro domani", id="it"),
        pytest.param("Vou fazer o estorno até amanhã.", "até amanhã", id="pt"),
        pytest.param("Мы вернём деньги в течение 3 дней.", "в течение 3 дней", id="ru"),
        pytest.param("我们会在24小时内给您补发。", "24小时内", id="zh"),
        pytest.param("本日確認しました。明日発送いたします。", "明日", id="ja"),
    ],
)
def test_commitments_due_quotes_time_of_promise(text, expected_due):
    (commitment,) = report(make_support_frame([QUESTION, ("agent", text)])).figures["commitments"]["turns"]
    assert (commitment["turn"], commitment["due"]) == (2, expected_due)
