"""docs/features.md is generated from the features' own meanings. Run with UPDATE_DOCS=1 to rewrite it."""

import os
import re
from pathlib import Path

from helpers import KIT, make_slates, place, set_params
from test_own_log import converted, shop_log

from stages.core import plugins
from stages.core.folders import Folders
from stages.core.slates import features_of

INTRODUCTION = """# Features

Each family is a file in `stages/features/*/families`, switched on under `use.features`. `RETRIEVER` stands for each
retriever in use. `UPDATE_DOCS=1 ./run test -k docs` writes this page from the code.
"""


def family_table(task, dataset, family):
    set_params(Path(), {f"{task}.use.features": [family]})
    make_slates(dataset)
    rows = [
        f"| `{feature.name}` | {feature.meaning} |\n" for feature in features_of(Folders.of(dataset).shards("test")[0])
    ]
    summary = plugins.load(f"stages.features.{task}.families", family).__doc__
    return f"\n### `{family}`\n\n{summary}\n\n| Feature | Meaning |\n|---|---|\n" + re.sub(
        r"(?<![a-z])graph", "RETRIEVER", "".join(rows)
    )


def test_the_feature_list_is_current(bench, hotels):
    shop_log(repeats=True, sessions=300).to_csv("events.csv", index=False)
    set_params(bench, {"next_item.use.retrievers": ["graph"], "next_item.candidates.propose": {"graph": 20}})
    page = INTRODUCTION
    for task, title, data in (
        ("next_item", "Next item", converted("log", "events.csv")),
        ("shown_list", "Shown lists", place(hotels, "hotels")),
    ):
        page += f"\n## {title}\n" + "".join(
            family_table(task, data.name, family) for family in plugins.names(f"stages.features.{task}.families")
        )
    if os.environ.get("UPDATE_DOCS"):
        (KIT / "docs/features.md").write_text(page)
    assert (KIT / "docs/features.md").read_text() == page


def test_links_between_pages_lead_somewhere():
    for page in (KIT / "README.md", KIT / "guests/README.md", *(KIT / "docs").glob("*.md")):
        for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
