"""A teammate's scores as a member of the ensemble."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from stages.core.errors import InputError
from stages.core.lists import Lists
from stages.read.database import connect, refuse
from stages.read.tables import load

GUESTS = Path("guests")


def aligned_scores(path: Path, own: Path) -> Iterator[Lists]:
    """The guest's score for each row of our own scores, shard by shard; NaN for an item it did not score."""
    with connect() as database:
        load(database, "guest", path, {"query_id": "id", "item_id": "id", "score": "text"})
        refuse(
            database,
            "SELECT row FROM guest WHERE NOT coalesce(isfinite(TRY_CAST(score AS FLOAT)), false)",
            f"{path.name}, row {{}}, column score: not a finite number",
        )
        refuse(
            database,
            "SELECT query_id, item_id FROM guest GROUP BY ALL HAVING count(*) > 1",
            f"{path.name}: query {{}} scores item {{}} twice",
        )
        for lists in Lists.read_shards(own):
            database.register("shard", lists.table().append_column("place", [np.arange(len(lists.scores))]))
            if absent := database.sql("SELECT min(query_id) FROM shard ANTI JOIN guest USING (query_id)").fetchall()[0][
                0
            ]:
                raise InputError(
                    f"{path}: has no scores for query {absent}; both sides need the same data and prepare settings"
                )
            found = database.sql(
                "SELECT guest.score::FLOAT AS score FROM shard LEFT JOIN guest USING (query_id, item_id) ORDER BY place"
            )
            scores = np.array(found.to_arrow_table()["score"])
            if len(scores) and np.isnan(scores).all():
                raise InputError(
                    f"{path}: scores none of the slates' items, such as '{lists.item_ids[0]}'; check its ids"
                )
            yield lists.scored(scores)
