import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import place, report, rewrite, run_steps, set_params
from playwright.sync_api import sync_playwright
from shops import CASES, USER_PARTS, write_shop

from stages.competitions.dressipi import Competition
from stages.core.facts import Facts
from stages.core.folders import Folders
from stages.core.metrics import Metric
from stages.frames.dataset import Dataset
from stages.report import charts, results, retrieval
from stages.report.page import published_scores
from stages.score.ranks import Ranks

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


# What a reader could not see: small or clipped text in a plot, a score off the screen, a link to nothing.
FAULTS = """() => {
    const faults = [], width = document.documentElement.clientWidth;
    if (document.documentElement.scrollWidth > width) faults.push("the page is too wide");
    for (const cell of document.querySelectorAll("td.number, .card"))
        if (cell.getBoundingClientRect().right > width) faults.push("hidden: " + cell.innerText);
    for (const link of document.links)
        if (link.getAttribute("href")[0] != "#" || !document.querySelector(link.getAttribute("href")))
            faults.push(link.href);
    for (const image of document.images) if (!image.naturalWidth) faults.push("no image: " + image.alt);
    for (const image of document.querySelectorAll(".plots img")) {
        const box = document.body.appendChild(document.createElement("div"));
        box.innerHTML = new TextDecoder().decode(Uint8Array.fromBase64(image.src.split(",")[1]));
        const svg = box.querySelector("svg"), outer = svg.getBoundingClientRect();
        for (const text of svg.querySelectorAll("text")) {
            const own = text.getBoundingClientRect(), scale = image.width / svg.viewBox.baseVal.width;
            if (parseFloat(getComputedStyle(text).fontSize) * scale < 10) faults.push("small: " + text.textContent);
            if (own.left < outer.left || own.right > outer.right || own.top < outer.top || own.bottom > outer.bottom)
                faults.push("clipped: " + text.textContent);
        }
        if (!svg.querySelector("[id=matplotlib\\\\.axis_1] > [id^=text]")) faults.push("no axis name: " + image.alt);
        box.remove();
    }
    return faults;
}"""


@pytest.fixture
def read_page(tmp_path):
    """Opens a report as someone would who was mailed the one file, on a phone and on a laptop."""
    if not BROWSER:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        page, requests, problems = (
            playwright.chromium.launch(executable_path=BROWSER, args=quiet).new_page(offline=True),
            [],
            [],
        )
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: problems.append(message.text))

        def read(path):
            page.goto(Path(shutil.copy(path, tmp_path / "mailed.html")).as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(own => own.open = true)")
            for width in (360, 1200):
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate(FAULTS) == []
            assert not problems and all(url.startswith("data:") or url.endswith("mailed.html") for url in requests)
            return page

        yield read


def test_the_page_answers_first_and_holds_the_notebooks(finished, read_page):
    metrics, page = (
        json.loads((finished / "metrics/demo.json").read_text()),
        read_page(finished / "reports/demo/index.html"),
    )
    assert float(page.inner_text("#validation b")) == pytest.approx(metrics["validation"]["mrr"], abs=6e-5)
    assert "simulated" in page.inner_text("h1") and not page.query_selector("#published")
    submitted, against, lost, following = page.locator("#summary p").all_inner_texts()
    scores = {name: metrics["models"][name]["validation"]["mrr"] for name in ("one", "two")}
    best = max(scores, key=scores.get)
    gap, low, high = map(float, re.findall(r"[+-]\d\.\d+", against))
    assert "ensemble of 2 rankers" in submitted and f"best member, {best}:" in against and low < gap < high
    assert gap == pytest.approx(metrics["validation"]["mrr"] - scores[best], abs=1e-4)
    losses = {step: float(value) for value, step in re.findall(r"(\d\.\d+) to (ranking|the first cut|retrieval)", lost)}
    assert len(losses) == 3 and sum(losses.values()) == pytest.approx(1 - metrics["validation"]["mrr"], abs=3e-4)
    assert following.startswith(f"Work on {max(losses, key=losses.get)} next")
    assert sorted(page.locator("#scores .badge").all_inner_texts()) == [
        *["ranker"] * 2,
        *["retriever"] * 2,
        "submitted",
    ]
    assert all(": " in item for item in page.locator(".example li").all_inner_texts())
    notebooks = page.locator("details").all()
    assert len(notebooks) == 12 and all(own.locator("h1").count() for own in notebooks)
    assert page.locator("details img").count() == 2


def test_a_report_on_baskets_with_titles_a_baseline_and_no_labels(bench, read_page):
    set_params(bench, USER_PARTS)
    folder = write_shop("data/shop", CASES["period"], labels=None)
    rewrite(folder / "items.csv", lambda rows: rows.assign(title="<b>Mug</b> $^$ No. " + rows.sku))
    run_steps("shop", look=True)
    report("next_item", "shop")
    page = read_page("reports/shop/index.html")
    assert page.locator(".card").count() == 1 and "no test labels" in page.inner_text("body")
    assert "best_sellers baseline" in page.inner_text("#scores") and "one alone" in page.inner_text("#summary")
    assert all("<b>Mug</b> $^$ No. " + item[:4] in item for item in page.locator(".example li").all_inner_texts())
    for row in page.locator("#sessions ~ table tr:has(td.number)").all()[:9]:
        assert ("few queries" in row.inner_text()) == (
            int(row.locator("td").nth(1).inner_text().replace(",", "")) < 100
        )


def test_a_report_on_shown_lists_with_attention_maps(bench, hotels, read_page):
    network = {"kind": "transformer", "rounds": 2, "width": 8, "heads": 2, "blocks": 1}
    set_params(bench, {"shown_list.networks.transformer": network, "shown_list.use.networks": ["transformer"]})
    run_steps(place(hotels, "hotels").name, look=True)
    report("shown_list", "hotels")
    page = read_page("reports/hotels/index.html")
    assert page.locator("img[alt^='attention transformer']").count() == 2 and not page.query_selector("#retrieval")
    assert "shown_order baseline" in page.inner_text("#scores") and "Work on ranking" in page.inner_text("#summary")
    query = page.inner_text(".example h3")
    shown = Dataset(Folders.of("hotels")).candidates().query("query_id == @query").set_index("item_id")
    item, words = page.inner_text(".example div:nth-of-type(2) li").split(" ", 1)
    assert query in set(shown.query_id)
    assert words.startswith(f"shown at {shown.position[item]}, price {shown.price[item]:g}")


def test_tied_retrievers_share_a_place():
    assert charts.places(pd.DataFrame({"a": [0.5, 0.2], "b": [0.5, 0.4], "c": [0.1, 0.3]})).to_numpy().tolist() == [
        [1, 1, 3],
        [3, 1, 2],
    ]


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
        ("mrr@100", "abcde", [0, 1 / 2 / 5, 4 / 5 / 5, 0, (1 - 1 / 70) / 5, 1 / 5]),
        ("recall@3", "aaabb", [0, 0, 1 / 3 / 2, 0, 1 / 4, 1 / 4]),
    ],
)
def test_the_losses_add_up_to_what_the_metric_lacks(metric, queries, lost):
    rows = pd.DataFrame(
        {"query_id": list(queries), "ensemble": [1, 2, 5, 70, 0], "in_slate": np.arange(5) < 3, "slate_size": 60}
    )
    losses = results.losses(Ranks(rows.assign(near=[1, 0, 0, 50, 51]), Metric.parse(metric)), {"near": 50})
    assert losses.share.sum() == pytest.approx(1) and list(losses[f"{metric}_lost"]) == pytest.approx(lost)
