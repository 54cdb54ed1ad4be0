"""Optuna searches that prune weak trials and resume after an interruption."""

import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from stages.core import machine
from stages.core.errors import InputError
from stages.core.settings import Tunable

T = TypeVar("T", bound=Tunable)
STUDIES = Path(".optuna")
# A trial is first fitted on this share of the data, and pruned there if it trails the median.
SHARES = (0.25, 1.0)


def _study_name(name: str, settings: Tunable, inputs: Iterable[Path]) -> str:
    """Equal for the same data, code and search; a larger budget goes on with the same study."""
    digest = hashlib.sha256(json.dumps(settings.model_dump(exclude={"tune": {"trials"}})).encode())
    for path in inputs:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file() and "__pycache__" not in file.parts:
                with file.open("rb") as content:
                    digest.update(hashlib.file_digest(content, "sha256").digest())
    return f"{name}-{digest.hexdigest()[:16]}"


def _storage() -> Any:
    from optuna.storages import RDBStorage

    STUDIES.mkdir(exist_ok=True)
    try:
        return RDBStorage(machine.optuna_url() or f"sqlite:///{STUDIES}/studies.db")
    except Exception as error:
        # Drivers quote the URL, password included, and errors are saved in the executed notebook.
        raise InputError(
            f"cannot open the Optuna database ({type(error).__name__}); check SHORTLIST_OPTUNA_URL"
        ) from None


def _suggest(trial: Any, settings: T) -> T:
    values = {}
    for key, span in settings.tune.space.items():
        if span.choices:
            values[key] = trial.suggest_categorical(key, span.choices)
        else:
            suggest = trial.suggest_int if settings.is_whole(key) else trial.suggest_float
            values[key] = suggest(key, span.low, span.high, log=span.log)
    return settings.updated(values)


def tuned(name: str, settings: T, evaluate: Callable[[T, float], float], inputs: Iterable[Path]) -> T:
    """The best settings found, where `evaluate(settings, share of the data)` gives validation MRR."""
    if not settings.tune.trials:
        return settings
    import optuna
    from optuna.trial import TrialState

    def objective(trial: optuna.Trial) -> float:
        # Seeded by the trial's number, so that a resumed search does not repeat its first trials.
        trial.study.sampler = optuna.samplers.TPESampler(seed=settings.seed + trial.number)
        chosen = _suggest(trial, settings)
        trial.report(evaluate(chosen, SHARES[0]), 0)
        if trial.should_prune():
            raise optuna.TrialPruned
        return evaluate(chosen, SHARES[1])

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        study_name=_study_name(name, settings, inputs),
        storage=_storage(),
        direction="maximize",
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
        load_if_exists=True,
    )
    while (done := len(study.get_trials(states=(TrialState.COMPLETE, TrialState.PRUNED)))) < settings.tune.trials:
        study.optimize(objective, n_trials=1)
        print(f"{name}: trial {done + 1} of {settings.tune.trials}, best MRR {study.best_value:.4f}")
    return settings.updated(study.best_params)
