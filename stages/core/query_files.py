"""`slates/queries/PART.parquet`: a row for each query and answer, with a null answer for a query that has none."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stages.core.groups import Groups
from stages.core.lists import Lists, text


def with_answers(queries: pa.Table, answers: Lists) -> pa.Table:
    """From a row a query."""
    rows = Groups.of_sizes(np.maximum(answers.groups.sizes, 1))
    places = rows.spread(answers.groups.offsets[:-1]) + rows.positions
    items = answers.item_ids.take(pa.array(places, mask=rows.spread(answers.groups.sizes == 0)))
    return queries.take(rows.owners).append_column("answer", items)


def read_queries(path: Path) -> tuple[pa.Table, Lists]:
    """A row a query, and their answers."""
    table = pq.ParquetFile(path).read()
    rows = Lists.of_table(pa.table({"query_id": table["query_id"], "item_id": table["answer"]}))
    answers = Lists.unscored(rows.query_ids, rows.groups, text(table["answer"]))
    return table.drop_columns("answer").take(rows.groups.offsets[:-1]), answers
