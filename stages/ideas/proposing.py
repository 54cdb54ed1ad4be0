"""The slates that there would be if an idea also proposed candidates."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path

from stages.candidates.builder import CandidateBuilder
from stages.candidates.rows import FILTER, Shard, read_shards
from stages.core.files import read_arrays, read_json
from stages.core.folders import Folders
from stages.core.parallel import in_threads
from stages.core.slates import Slates
from stages.features.next_item.builder import SlateBuilder
from stages.features.next_item.settings import SlateSettings
from stages.frames.frames import Log
from stages.frames.next_item import frames_of
from stages.ideas.features import trained_columns
from stages.ideas.idea import Idea
from stages.ideas.retrievers import scores_of
from stages.ideas.stored import stored_scores
from stages.prepare.next_item.queries import Queries

PROPOSALS = 100
NAME = "probed"


def _of_window(folders: Folders, idea: Idea, window: str, shards: list[Shard]) -> Iterator[tuple[str, Slates]]:
    settings, log = SlateSettings(**read_json(folders.slate_settings)), Log(folders.log)
    settings = settings.cut_to(propose=settings.candidates.propose | {NAME: PROPOSALS})
    chooser = CandidateBuilder.read(folders, window, settings, read_arrays(folders.candidates / window / FILTER))
    catalogue = chooser.catalogue
    builder, queries = SlateBuilder.read(folders, window, settings, catalogue), Queries.read(folders, window, catalogue)
    given = stored_scores(folders.retrievers, settings.idea_retrievers, window)
    given[NAME] = scores_of(idea, log, window, queries, catalogue, check=True)
    features = [Idea.as_trained(folders, name, "features") for name in settings.idea_features]

    def build(shard: Shard) -> tuple[str, Slates]:
        numbers = shard.asked(folders.candidates)
        own = queries.take(numbers)
        rows = chooser.build(own, {name: scores[numbers] for name, scores in given.items()}).rows
        columns = trained_columns(features, lambda: frames_of(log, window, own, catalogue, rows))
        slates = builder.build(own, rows, columns)
        return shard.part, slates.answered() if shard.part == "train" else slates

    return in_threads(build, shards)


def with_retriever(folders: Folders, idea: Idea, wanted: Mapping[str, list[Path]]) -> dict[str, Slates]:
    """For the queries of these shards of slates."""
    shards = [own for own in read_shards(folders) if own.name in [path.stem for path in wanted.get(own.part, ())]]
    windows = groupby(shards, lambda shard: shard.window)
    built = [pair for window, own in windows for pair in _of_window(folders, idea, window, list(own))]
    return {part: Slates.concat([slates for own, slates in built if own == part]) for part in wanted}
