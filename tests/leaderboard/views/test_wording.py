import pytest

from evaluator.core.realizations import REALIZATIONS
from evaluator.judges.config import JudgeConfig
from leaderboard.views.wording import LABELS, REALIZATION_HELP, in_site_words
from submissions.state.submission import DetailChanges


@pytest.mark.parametrize(
    ("message", "on_the_site"),
    [
        ("Or map it with --column score=HEADER.", "Or map it with score=HEADER under “Column names”."),
        ("If names look wrong, set --encoding.", "If names look wrong, set “Encoding”."),
        ("Raise the token limit (--max-tokens).", "Raise “Token limit”."),
        ("It has a tau.win_rate of 0.9.", "It has a tau by win rate of 0.9."),
        ("There is no system 'big--model'.", "There is no system 'big--model'."),
    ],
)
def test_messages_name_controls_not_flags(message, on_the_site):
    assert in_site_words(message) == on_the_site


def test_every_field_and_realization_has_words():
    assert {*JudgeConfig.model_fields, *DetailChanges.model_fields} <= set(LABELS)
    assert set(REALIZATION_HELP) == set(REALIZATIONS)
