"""Passing a tree library's own options through, and finding a wrong one before any long work."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import numpy as np
from pydantic import ConfigDict

from stages.core import plugins
from stages.core.errors import InputError, nearest
from stages.core.groups import Groups
from stages.core.lists import Lists, text
from stages.core.metrics import Metric
from stages.core.slates import Feature, Slates
from stages.rank.shared.interface import RankerSettings, TrainingData
from stages.rank.shared.training import Rows

MONOTONE = "monotone_constraints"
_TRIAL_FEATURES = 3


class LibrarySettings(RankerSettings):
    """Keys that are no field go to the library as they are. `REPLACED` names the key to use for one that may not."""

    model_config = ConfigDict(extra="allow")
    REPLACED: ClassVar[Mapping[str, str]] = {}

    @classmethod
    def library_keys(cls) -> Mapping[str, str]:
        """Every name that the library takes for an option, with the option's main name."""
        raise NotImplementedError

    def options(self, names: Sequence[str], own: Collection[str] = ()) -> dict[str, Any]:
        """The library's options: the fields but for our `own`, then the other keys. A null is the library's default."""
        given = self.model_dump(exclude={*RankerSettings.model_fields, *own, *(extra := self.model_extra or {})})
        given |= {self.library_keys().get(key, key): value for key, value in extra.items()}
        if isinstance(directions := given.get(MONOTONE), dict):
            for name in directions.keys() - names:
                raise InputError(f"{MONOTONE}: no feature '{name}'; {nearest(name, names)}")
            given[MONOTONE] = [directions.get(name, 0) for name in names]
        return {key: value for key, value in given.items() if value is not None}

    def check(self) -> None:
        for key in {**(self.model_extra or {}), **self.tune.space}.keys() - type(self).model_fields:
            known = self.library_keys()
            if key not in known:
                raise ValueError(f"unknown key '{key}'; {nearest(key, [*type(self).model_fields, *known.values()])}")
            if known[key] in self.REPLACED:
                raise ValueError(f"'{key}' is set by Shortlist; use {self.REPLACED[known[key]]}")
        if self.model_extra:
            self._try_out()

    def _try_out(self) -> None:
        """Only the library can judge a value, so fit two rounds. Options about features wait for the real fit."""
        groups, random = Groups.of_sizes(np.full(100, 5)), np.random.default_rng(0)
        lists = Lists.unscored(text(np.arange(len(groups))), groups, text(groups.positions))
        columns = [(Feature(f"f{number}", ""), random.random(len(lists.scores))) for number in range(_TRIAL_FEATURES)]
        by_feature = {key: None for key in self.model_extra or {} if "constraint" in key or "feature_" in key}
        settings = self.updated(by_feature | {"rounds": 2, "early_stopping": 0})
        with TemporaryDirectory() as scratch:
            shard = Path(scratch, "slates.parquet")
            Slates.build(lists, columns, lists.where(groups.positions == 0), Metric()).write(shard)
            try:
                plugins.load("stages.rank.trees", self.kind).Ranker.fit(
                    TrainingData(Rows((shard,)), None, {}), settings
                )
            except Exception as error:
                raise ValueError(f"{self.kind} refuses its options: {str(error).strip().splitlines()[0]}") from None
