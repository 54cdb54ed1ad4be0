"""A log without signal scores at chance, however untidy it is."""

from pathlib import Path
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest
from helpers import read, run_steps, set_params
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from test_own_log import converted

ITEMS, SESSIONS, LENGTH = 120, 3000, 20
ID_STYLES = {
    "plain": "{}",
    "padded": "{:07}",
    "decimal": "{}.0",
    "text": "P-{}",
    "thousands": "{},000",
}
TIES = {
    "none": lambda places, sizes: places,
    "pairs": lambda places, sizes: places // 2,
    "last three": lambda places, sizes: np.minimum(places, sizes - 3),
    "all": lambda places, sizes: 0 * places,
}
PLACEHOLDERS = ["", "NA", "null", "(not set)", "NaN", "undefined"]


def noise(seed, ids, ties, duplicates, placeholders, orders, by_id):
    """Sessions of 4 to 7 different items. With `orders`, the last two are bought at once."""
    random = np.random.default_rng(seed)
    sizes = random.integers(4, 8, SESSIONS)
    visits, places = np.nonzero(np.arange(7) < sizes[:, None])
    items = random.random((SESSIONS, ITEMS)).argsort(1)[visits, places] + 1
    bought = orders & (places >= sizes[visits] - 2)
    moments = TIES[ties](np.where(bought, sizes[visits] - 2, places), sizes[visits])
    log = pd.DataFrame(
        {
            "Visit": [ID_STYLES[ids].format(visit) for visit in visits],
            "sku": [ID_STYLES[ids].format(item) for item in items],
            "at": 1_700_000_000 + 301 * visits + 7 * moments,
            "kind": np.where(bought, "buy", "view"),
        }
    )
    for column, share in (("sku", placeholders), ("Visit", placeholders / 4)):
        blank = random.random(len(log)) < share
        log.loc[blank, column] = random.choice(PLACEHOLDERS[: 1 + seed % 6][-2:], blank.sum())
    log = pd.concat([log, log.sample(frac=duplicates, random_state=seed)])
    return log.sort_values(["Visit", "sku"]) if by_id else log


@settings(
    max_examples=4,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    seed=st.integers(0, 1000),
    ids=st.sampled_from(list(ID_STYLES)),
    ties=st.sampled_from(list(TIES)),
    duplicates=st.sampled_from([0.3, 1.0, 0.0]),
    placeholders=st.sampled_from([0.15, 0.0]),
    orders=st.booleans(),
    by_id=st.booleans(),
)
@example(seed=1, ids="plain", ties="all", duplicates=0.0, placeholders=0.0, orders=False, by_id=True)
@example(seed=3, ids="padded", ties="last three", duplicates=1.0, placeholders=0.15, orders=True, by_id=True)
def test_every_split_and_model_scores_at_chance(bench, seed, ids, ties, duplicates, placeholders, orders, by_id):
    windows = {"next_item.prepare.window_share": 0.5, "next_item.prepare.validation_share": 0.6}
    set_params(bench, windows | {"next_item.list_length": LENGTH, "next_item.prepare.cut_sessions": False})
    set_params(bench, {"next_item.use.trees": ["one"], "next_item.candidates.keep": LENGTH})
    noise(seed, ids, ties, duplicates, placeholders, orders, by_id).to_csv("log.csv", index=False)
    folder = converted(
        name := uuid4().hex, "log.csv", holdout=0.4, **({} if orders else {"event": None, "target": None})
    )
    metrics = run_steps(name)

    rewards = np.append(1 / np.arange(1, LENGTH + 1), np.zeros(ITEMS - 4 - LENGTH))
    for split in ("validation", "leaderboard", "final"):
        error = rewards.std() / np.sqrt(metrics[split]["queries"])
        for own in (metrics, metrics["models"]["one"], metrics["models"]["transitions"]):
            assert own[split]["mrr"] == pytest.approx(rewards.mean(), abs=4 * error)
    # A sharper test of ids: the answers are spread evenly over them.
    answers = pd.concat(map(read, folder.glob("*_purchases.csv"))).item_id.str.extract(r"(\d+)")[0].astype(int)
    assert answers.mean() == pytest.approx((ITEMS + 1) / 2, abs=4 * ITEMS / np.sqrt(12 * len(answers)))
    assert not set(read(Path("submissions", name, "final.csv")).item_id) & set(PLACEHOLDERS)
