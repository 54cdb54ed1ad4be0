import json
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from stages.report.step import published_scores

from stages.competitions.dressipi import Competition
from stages.core.facts import Facts
from stages.core.metrics import Metric
from stages.report import results, retrieval
from stages.score.ranks import Ranks

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.mark.skipif(not BROWSER, reason="needs Chromium on PATH")
def test_the_page_works_offline_in_chromium(finished):
    metrics, requests, problems = json.loads((finished / "metrics/demo.json").read_text()), [], []
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        page = playwright.chromium.launch(executable_path=BROWSER, args=quiet).new_page(
            offline=True, viewport={"width": 420, "height": 800}
        )
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: problems.append(message.text))
        page.goto((finished / "reports/demo/index.html").as_uri())
        assert float(page.inner_text("#validation b")) == pytest.approx(metrics["validation"]["mrr"], abs=6e-5)
        assert "simulated" in page.inner_text("h1") and not page.query_selector("#published")
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 0).length") == 8
        assert page.evaluate("document.documentElement.scrollWidth") <= 420
        links = page.eval_on_selector_all("a", "links => links.map(link => link.getAttribute('href'))")
        assert len(links) == 17
        assert all(
            page.query_selector(link) if link[0] == "#" else (finished / "reports/demo" / link).exists()
            for link in links
        )
    assert not problems and sum(not url.startswith("data:") for url in requests) == 1


def test_published_scores_stand_only_beside_the_full_official_data():
    full = Facts(
        competition="dressipi", rules=Competition.RULES.model_dump(), training_sessions=1_000_000, simulated=False
    )
    assert published_scores(full, 100_000)["Winner"] == 0.2160
    for source, queries in (
        (full.model_copy(update={"simulated": True}), 100_000),
        (full.model_copy(update={"training_sessions": 60_000}), 100_000),
        (full, 10_000),
    ):
        assert not published_scores(source, queries)


def test_pairs_and_greedy_choice_on_a_worked_case():
    ranks = pd.DataFrame({"a": [1, 2, 0, 0], "b": [1, 3, 0, 0], "c": [0, 0, 1, 0]})
    np.testing.assert_allclose(retrieval.pair_hit_rates(ranks, 2).loc["a"], [0.5, 0.5, 0.75])
    listed = {
        name: pd.DataFrame({"query": 0, "pair": pairs, "place": [0, 1, 2]})
        for name, pairs in (("a", [0, 1, 2]), ("b", [1, 0, 2]), ("c", [1, 3, 4]))
    }
    assert retrieval.greedy_choice(ranks, listed, 2).iloc[:, 1:].to_numpy().tolist() == [
        ["a", 0.5, 2],
        ["c", 0.75, 3],
        ["b", 0.75, 3],
    ]


@pytest.mark.parametrize(
    ("metric", "queries", "lost"),
    [
        ("mrr@100", "abcde", [0, 1 / 2 / 5, 4 / 5 / 5, 0, (2 - 1 / 70) / 5]),
        ("recall@3", "aaabb", [0, 0, 1 / 3 / 2, 0, 1 / 2]),
    ],
)
def test_the_losses_add_up_to_what_the_metric_lacks(metric, queries, lost):
    rows = pd.DataFrame(
        {"query_id": list(queries), "ensemble": [1, 2, 5, 70, 0], "in_slate": np.arange(5) < 3, "slate_size": 60}
    )
    losses = results.losses(Ranks(rows, Metric.parse(metric)))
    assert losses.share.sum() == pytest.approx(1) and list(losses[f"{metric}_lost"]) == pytest.approx(lost)
