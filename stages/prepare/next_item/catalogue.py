"""The items known from the training files, and their attributes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from stages.core.files import read_arrays, stored, write_arrays
from stages.core.lists import find, text


@dataclass(frozen=True)
class Catalogue:
    """An item's code is its place in `ids`. `attributes` is items x (category, value) pairs."""

    ids: pa.Array
    attributes: sparse.csr_array
    categories: np.ndarray
    repeats: bool

    def __len__(self) -> int:
        return len(self.ids)

    def encode(self, item_ids: pa.Array) -> tuple[np.ndarray, pa.Array]:
        """The items' codes, and the ids that the codes stand for: unknown items extend the catalogue's."""
        codes = find(item_ids, self.ids).astype(np.int32)
        unknown = codes == len(self)
        strangers = pc.dictionary_encode(item_ids.filter(unknown))
        codes[unknown] += np.array(strangers.indices)
        return codes, pa.concat_arrays([self.ids, strangers.dictionary])

    def write(self, folder: Path) -> None:
        arrays = {"attributes": self.attributes, "categories": self.categories, "repeats": self.repeats}
        write_arrays(folder / "catalogue" / "attributes.npz", arrays)
        pq.write_table(pa.table({"item_id": self.ids}), folder / "catalogue" / "items.parquet")

    @classmethod
    def read(cls, folder: Path) -> "Catalogue":
        arrays = read_arrays(folder / "catalogue" / "attributes.npz")
        with stored(path := folder / "catalogue" / "items.parquet"):
            ids = text(pq.ParquetFile(path).read()["item_id"])
        return cls(ids, arrays["attributes"], arrays["categories"], bool(arrays["repeats"]))
