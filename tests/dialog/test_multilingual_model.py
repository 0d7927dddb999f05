"""The multilingual model's package contents, licence and scores."""

import polars as pl
import pytest
from helpers.paths import PROJECT_DIRECTORY

from readair.dialog import Tagger, evaluate


@pytest.fixture(scope="module")
def multilingual_tagger():
    return Tagger("multilingual")


def test_multilingual_model_files_fit_in_45_megabytes(multilingual_tagger):
    assert sum(path.stat().st_size for path in multilingual_tagger.model.directory.iterdir()) <= 45e6


def test_multilingual_model_has_the_builtin_tasks_and_no_inherited_licence(multilingual_tagger, tagger):
    assert multilingual_tagger.tasks == tagger.tasks
    assert multilingual_tagger.model.manifest.inherited_licence is None


@pytest.mark.parametrize(
    ("language", "complaint", "thanks"),
    [
        ("de", "Mir wurde der Betrag doppelt abgebucht.", "Das hat geklappt, vielen Dank!"),
        ("es", "Me han cobrado dos veces el mismo pedido.", "Ya funciona, muchísimas gracias!"),
        ("fr", "Mon colis n'est toujours pas arrivé.", "C'est parfait, merci beaucoup !"),
        ("it", "Il mio pacco non è ancora arrivato.", "Adesso funziona, grazie mille!"),
        ("ja", "荷物がまだ届いていません。", "直りました、本当にありがとうございます！"),
        ("pt", "Fui cobrado duas vezes pelo mesmo pedido.", "Agora funcionou, muito obrigado!"),
        ("ru", "С меня дважды списали деньги за заказ.", "Теперь всё работает, большое спасибо!"),
        ("zh", "我的包裹还没到。", "問題解決了，非常感謝！"),
    ],
)
def test_default_tagger_covered_language_labels_complaint_and_thanks(language, complaint, thanks):
    turns = Tagger().tag([("Ann", complaint), ("Ann", thanks)])
    assert [(turn.language, turn.labels["sentiment"]) for turn in turns] == [
        (language, "negative"),
        (language, "positive"),
    ]


@pytest.mark.slow
def test_multilingual_model_test_split_matches_its_card(multilingual_tagger):
    frames = [
        pl.read_csv(path, infer_schema=False).with_columns(conversation=pl.lit(path.stem) + pl.col("conversation"))
        for path in sorted((PROJECT_DIRECTORY / "recipes" / "builtin" / "multilingual-chat").glob("*.csv"))
    ]
    scores = evaluate(pl.concat(frames).filter(split="test"), multilingual_tagger)["tasks"]
    assert scores["emotion"]["macro_f1"] == pytest.approx(0.790, abs=0.015)
    assert scores["act"]["accuracy"] == pytest.approx(0.887, abs=0.01)
    assert scores["sentiment"]["labels"]["negative"]["f1"] == pytest.approx(0.857, abs=0.01)
