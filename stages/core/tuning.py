"""Optuna searches that prune weak trials and resume after an interruption."""

import hashlib
import json
import math
import os
import platform
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import psutil

from stages.core import machine
from stages.core.errors import InputError
from stages.core.settings import Tunable

STUDIES = Path(".optuna")
# A trial is first fitted on this share of the data, and pruned there if it trails the median.
SHARES = (0.25, 1.0)


def _study_name(name: str, settings: Tunable, inputs: Iterable[Path]) -> str:
    """Equal for the same data, code and search; a larger budget goes on with the same study."""
    digest = hashlib.sha256(json.dumps(settings.model_dump(exclude={"tune": {"trials"}})).encode())
    for path in (Path(__file__).parent, *inputs):
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file() and not {"__pycache__", ".ipynb_checkpoints"} & {*file.parts}:
                with file.open("rb") as content:
                    digest.update(hashlib.file_digest(content, "sha256").digest())
    return f"{name}-{digest.hexdigest()[:16]}"


def _storage() -> Any:
    from optuna.storages import RDBStorage

    STUDIES.mkdir(exist_ok=True)
    try:
        return RDBStorage(machine.optuna_url() or f"sqlite:///{STUDIES}/studies.db")
    except ImportError as error:
        driver = getattr(error.__cause__, "name", None) or error.name
        raise InputError(f"the Optuna database needs the driver '{driver}', which is missing; install it") from None
    except Exception as error:
        # Drivers quote the URL, password included, and errors are saved in the executed notebook.
        raise InputError(
            f"cannot open the Optuna database ({type(error).__name__}); check SHORTLIST_OPTUNA_URL"
        ) from None


def _suggest[T: Tunable](trial: Any, settings: T) -> T:
    values = {}
    for key, span in settings.tune.space.items():
        if span.choices:
            values[key] = trial.suggest_categorical(key, span.choices)
        else:
            suggest = trial.suggest_int if settings.is_whole(key) else trial.suggest_float
            values[key] = suggest(key, span.low, span.high, log=span.log)
    return settings.updated(values)


def _is_done(trial: Any) -> bool:
    return trial.state.name in ("COMPLETE", "PRUNED") or "invalid" in trial.user_attrs


def _is_running_elsewhere(trial: Any) -> bool:
    """A killed process leaves its trial marked as running."""
    host, process = trial.user_attrs.get("worker", (platform.node(), os.getpid()))
    alive = host != platform.node() or (process != os.getpid() and psutil.pid_exists(process))
    return trial.state.name == "RUNNING" and alive


def _run_trial[T: Tunable](study: Any, settings: T, evaluate: Callable[[T, float], float]) -> str:
    """Returns what became of it."""
    import optuna
    from optuna.trial import TrialState

    trial = study.ask()
    trial.set_user_attr("worker", (platform.node(), os.getpid()))
    # An interrupted trial does not count, so its successor draws the same values and the search goes as it would have.
    earlier = sum(_is_done(own) or _is_running_elsewhere(own) for own in study.trials[: trial.number])
    study.sampler = optuna.samplers.TPESampler(seed=settings.seed + earlier, multivariate=False, constant_liar=False)
    try:
        chosen = _suggest(trial, settings)
        trial.report(evaluate(chosen, SHARES[0]), 0)
        if trial.should_prune():
            study.tell(trial, state=TrialState.PRUNED)
            return "pruned"
        if not math.isfinite(value := evaluate(chosen, SHARES[1])):
            raise ValueError("its score is not a number")
    except OSError, MemoryError:
        raise
    except Exception as error:
        trial.set_user_attr("invalid", cause := " ".join(f"{type(error).__name__}: {error}".split())[:200])
        study.tell(trial, state=TrialState.FAIL)
        return f"skipped, since {trial.params} failed with {cause}"
    study.tell(trial, value)
    return f"{value:.4f}"


def tuned[T: Tunable](
    name: str, settings: T, evaluate: Callable[[T, float], float], inputs: Iterable[Path]
) -> tuple[T, list[dict[str, Any]]]:
    """The best of the configured settings and the trials; `evaluate(settings, share of the data)` is the metric.

    `inputs` are the data and the code, beside `stages/core`, that `evaluate` depends on. Also returns a row for the
    configured values and for each trial, if there is a search.
    """
    if not (budget := settings.tune.trials):
        return settings, []
    warnings.filterwarnings("ignore", "IProgress not found")  # In a kernel, of a progress bar that is never shown.
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(
        study_name=_study_name(name, settings, inputs),
        storage=_storage(),
        direction="maximize",
        pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
        load_if_exists=True,
    )
    # Not a trial, since the configured values need not lie in the space.
    if "configured" not in study.user_attrs:
        study.set_user_attr("configured", evaluate(settings.updated({}), SHARES[1]))
    while len(done := list(filter(_is_done, study.trials))) < budget:
        print(f"{name}: trial {len(done) + 1} of {budget}: {_run_trial(study, settings, evaluate)}")
    results: list[tuple[Any, dict]] = [
        (trial.value, trial.params) for trial in done[:budget] if trial.state.name == "COMPLETE"
    ]
    best, values = max([(study.user_attrs["configured"], {}), *results], key=lambda result: result[0])
    print(f"{name}: {best:.4f} on validation, with {values or 'the configured values'}")
    rows = [
        {"state": trial.state.name.lower(), "value": trial.value if trial.state.name == "COMPLETE" else None}
        | trial.params
        for trial in done[:budget]
    ]
    return settings.updated(values), [{"state": "configured", "value": study.user_attrs["configured"]}, *rows]
