"""The report step: the study's tables and plots as files, and one page that holds them all."""

from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from stages.core.facts import Facts
from stages.core.files import read_json, replacing_folder, write_text
from stages.core.folders import Folders
from stages.core.metrics import KINDS
from stages.core.query_files import read_queries
from stages.core.settings import param, rankers_in_use
from stages.core.slates import features_of
from stages.report import charts, results, retrieval
from stages.score.ranks import Ranks

REPORTS = Path("reports")
TOP_FEATURES = 20


@dataclass
class Study:
    """Tables and plots by file name."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    plots: dict[str, bytes] = field(default_factory=dict)

    def add_retrieval(self, folders: Folders, validation: Ranks, names: list[str]) -> None:
        ranks, own = validation.rows[names], validation.metric.kind
        self.tables["retrievers_at_n"] = at_n = validation.curves(names, max(retrieval.SIZES))
        for metric, column in (("hit_rate", "hit_rate"), ("mrr", "mrr") if own == "hit_rate" else (own, "metric")):
            wide, words = at_n.pivot_table(column, "n", "model"), KINDS[metric]
            self.plots[f"retrieval_{metric}"] = charts.lines(wide, f"{words[0].upper()}{words[1:]} at N")
            self.plots[f"retrieval_{metric}_bump"] = charts.lines(
                wide, f"Retrievers' places by {words} at N", as_places=True
            )
        for size in retrieval.SIZES:
            pairs = retrieval.pair_hit_rates(ranks, size)
            self.tables[f"pairs_{size}"] = pairs.reset_index(names="retriever")
            self.plots[f"retrieval_pairs_{size}"] = charts.heat_map(
                pairs, f"Answers found (%) by two retrievers, {size} items from each", percent=True
            )
        listed = retrieval.proposals(folders.retrieved, names)
        self.tables["greedy"] = greedy = pd.concat(
            retrieval.greedy_choice(ranks, listed, size) for size in retrieval.SIZES
        )
        self.plots["retrieval_greedy"] = charts.greedy_path(greedy, "Adding the most helpful retriever, one at a time")
        overlap = retrieval.purchase_overlap(folders.prepared)
        self.tables["purchase_overlap"] = overlap.reset_index(names="period")
        self.plots["retrieval_purchase_overlap"] = charts.heat_map(
            overlap, "Jaccard of the items bought in two periods"
        )

    def add_rankers(self, summaries: dict[str, Any]) -> None:
        gains = pd.DataFrame(
            {name: summary["gain_shares"] for name, summary in summaries.items() if summary["gain_shares"]}
        )
        if len(gains):
            mean = gains.mean(axis=1).sort_values(ascending=False)
            self.tables["gain_shares"] = gains.assign(mean=mean).loc[mean.index].reset_index(names="feature")
            self.plots["gain_shares"] = charts.bars(
                mean.head(TOP_FEATURES), "Share of gain, averaged over the tree rankers"
            )
        for name, summary in summaries.items():
            for head, weights in enumerate(summary.get("attention", ()), 1):
                places = range(1, len(weights) + 1)
                self.plots[f"attention_{name}_head_{head}"] = charts.heat_map(
                    pd.DataFrame(weights, places, places), f"{name}, first block, head {head}"
                )

    def write(self, target: Path) -> None:
        with replacing_folder(target) as folder:
            for name, table in self.tables.items():
                table.round(5).to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")
            for name, image in self.plots.items():
                (folder / f"{name}.svg").write_bytes(image)


def published_scores(facts: Facts, test_queries: int) -> dict[str, float]:
    """The leaderboard's scores, if this is the whole official data set: on anything else they don't compare."""
    sizes, official = (
        {"training_sessions": facts.training_sessions, "test_queries": test_queries},
        facts.rules["official_size"],
    )
    whole = (
        official and not facts.simulated and all(abs(sizes[key] / size - 1) < 0.001 for key, size in official.items())
    )
    return facts.rules["published"] if whole else {}


def _render(**values: Any) -> str:
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    pages.filters["data_url"] = lambda image: f"data:image/svg+xml;base64,{b64encode(image).decode()}"
    return pages.get_template("page.html").render(values)


def report(task: str, dataset: str) -> pd.DataFrame:
    """Write `reports/NAME/index.html` and `study/`; return the table of models."""
    folders = Folders.of(dataset)
    ranks, facts, retrievers = (
        Ranks.read(folders.ranks),
        Facts.read(folders.facts),
        param(f"{task}.use").get("retrievers", ()),
    )
    validation = ranks.splits()["validation"]
    queries = read_queries(folders.queries("validation"))[0].to_pandas().assign(value=validation.values())
    summaries = {
        name: read_json(folders.ranker(group, name) / "summary.json") for name, group in rankers_in_use(task).items()
    }
    models, study = results.model_table(ranks), Study()
    study.tables |= {
        "models": models.reset_index(),
        "kinds_of_session": results.by_kind_of_query(queries, facts.metric.name),
        "losses": results.losses(validation),
    }
    with charts.styled():
        if retrievers and (alone := [name for name in ranks.models[:-1] if name not in summaries]):
            study.add_retrieval(folders, validation, alone)
        study.add_rankers(summaries)
    study.write(REPORTS / dataset / "study")
    page = _render(
        dataset=dataset,
        facts=facts,
        metric=facts.metric,
        noun=facts.rules["task"]["query"],
        counts={split: len(own.answers) for split, own in ranks.splits().items()},
        published=published_scores(facts, len(read_queries(folders.queries("test"))[0])),
        study=study,
        summaries=summaries,
        weights=read_json(folders.ensemble / "ensemble.json")["weights"],
        meanings={feature.name: feature.meaning for feature in features_of(folders.shards("validation")[0])},
        examples=results.examples(validation, queries, folders.ensemble / "validation.parquet"),
        timings=results.timings(REPORTS / dataset / "notebooks", [*summaries, *retrievers]),
    )
    write_text(REPORTS / dataset / "index.html", page)
    return models
