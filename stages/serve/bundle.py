"""`models/NAME`: the fitted models that `recommend` needs, laid out as under `work/NAME`."""

import shutil
from pathlib import Path

from stages.core.files import read_json, replacing_folder, write_json
from stages.core.folders import Folders

FORMAT = 2
MODELS = Path("models")
DESCRIPTION = "model.json"
_KEPT = (
    "prepared/catalogue",
    "prepared/test/user_events.npz",
    "retrievers/*/test",
    "statistics/test",
    "statistics/slates.json",
    "ensemble/ensemble.json",
    "frames/features/*/*.json",
)


def write_bundle(folders: Folders, rankers: dict[str, str]) -> None:
    """`rankers` gives each ranker's group."""
    patterns = [*_KEPT, *(f"rankers/{group}/{name}/test" for name, group in rankers.items())]
    settings = read_json(folders.slate_settings)
    patterns += ["frames/log"] * bool(settings.get("idea_features") or settings.get("idea_retrievers"))
    with replacing_folder(MODELS / folders.root.name) as bundle:
        for source in (path for pattern in patterns for path in folders.root.glob(pattern)):
            target = bundle / source.relative_to(folders.root)
            target.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copyfile)(source, target)
        for source in folders.candidates.glob("test/filter.npz"):
            shutil.copyfile(source, Folders(bundle).statistics / "test" / source.name)
        write_json(bundle / DESCRIPTION, {"format": FORMAT, "rankers": rankers})
