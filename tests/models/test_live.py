"""Spends a few cents with the keys in the environment. It is collected only with RUN_API=1."""

import os

import pytest

import hemicycle
from hemicycle.models.providers import providers


@pytest.mark.live
def test_the_default_panel_of_the_keys_at_hand_reaches_a_verdict():
    if not any(os.environ.get(name) for provider in providers().values() for name in provider.key_variables):
        pytest.skip("no provider's key is set")
    debate = hemicycle.ask("What is 17 times 6?", mode="blitz", length="short", budget=1.0)
    assert debate.stats.errors_count == 0, debate.warnings
    assert "102" in debate.verdict.answer
