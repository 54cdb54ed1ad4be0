"""Each way to install gives a working kit outside the checkout, in a path with spaces."""

import shutil
import site
import sys
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from helpers import KIT, SMALL, commit, digests, read, remove_plots, run, set_params, stages_run
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from shops import CASES, write_shop

TINY = SMALL | {"datasets.shown_list": [], "datasets.simulated": ["demo"], "next_item.use.trees": ["one"]}


@pytest.fixture
def download(tmp_path):
    """The project's files without git, as a ZIP of the repository holds them."""
    folder = tmp_path / "my download"
    for name in run(KIT, "git", "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (KIT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(KIT / name, folder / name)
    return folder


def borrowing_environment(folder):
    """A new environment that sees this one's libraries, so that only Shortlist needs installing."""
    venv.create(folder, with_pip=False)
    (next(folder.glob("lib/*/site-packages")) / "libraries.pth").write_text(site.getsitepackages()[0])
    (folder / "share").symlink_to(Path(sys.prefix, "share"))
    return folder / "bin"


@pytest.mark.parametrize("way", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_installed_package_lays_a_working_workspace(download, tmp_path, way):
    programs = borrowing_environment(tmp_path / "my environment")
    if way == "wheel":
        run(download, sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ".")
        source = next(tmp_path.glob("*.whl"))
        assert {name.split("/")[0].split("-")[0] for name in zipfile.ZipFile(source).namelist()} == {"shortlist"}
    else:
        run(download, "git", "init")
        commit(download)
        source = f"git+{download.as_uri()}"
    run(tmp_path, programs / "python", "-m", "pip", "install", "--no-deps", source)
    sources = digests(download / "stages")
    shutil.rmtree(download)
    run(tmp_path, programs / "shortlist", "init", workspace := tmp_path / "my workspace")
    set_params(workspace, TINY)
    # The README's example runs these same files to the end.
    assert digests(workspace / "stages").items() >= sources.items()
    assert len(stages_run(run(workspace, "sh", "-c", f'PATH="{programs}:$PATH" dvc repro simulate'))) == 2
    assert "false" in run(workspace, "dvc", "config", "core.analytics")


def test_the_readmes_first_example_in_a_zip_download_where_git_knows_nobody(download, tmp_path):
    borrowing_environment(download / ".venv")
    set_params(download, TINY | {"next_item.use.retrievers": ["transitions", "repurchase"]})
    set_params(download, {"next_item.candidates.propose": {"transitions": 50, "repurchase": 50}})
    remove_plots(download)
    shop = write_shop(tmp_path / "Downloads/shop", CASES["period"])
    for old, new in (("train", "transactions"), ("items", "articles"), ("sample_submission", "sample_submission")):
        names = {"shopper": "customer_id", "sku": "article_id", "at": "date"}
        read(shop / f"{old}.csv").rename(columns=names).to_csv(shop / f"{new}.csv", index=False)
    (download / "run").chmod(0o755)
    nobody = "env -u GIT_AUTHOR_NAME -u GIT_AUTHOR_EMAIL -u GIT_COMMITTER_NAME -u GIT_COMMITTER_EMAIL "
    nobody += "GIT_CONFIG_GLOBAL=/dev/null"
    example = (KIT / "README.md").read_text().split("```")[1].removeprefix("sh")
    output = run(download, *nobody.split(), f"HOME={tmp_path}", "sh", "-ec", example)
    assert len(stages_run(output)) == 12 and "transitions is off" in output
    assert (download / "reports/shop/index.html").exists() and (download / "dvc.yaml").read_text() == (
        KIT / "dvc.yaml"
    ).read_text()
    assert list(read(download / "submissions/shop/submission.csv").customer_id) == list(
        read(shop / "sample_submission.csv").customer_id
    )
    assert "up to date" in run(download, *nobody.split(), "sh", "run")
    assert "shop: MAP@12 from workspace" in run(download, "sh", "run", "shortlist", "compare", "workspace")
    assert "validation.map@12" in run(download, "sh", "run", "dvc", "metrics", "diff")


def test_run_names_the_python_it_needs_and_replaces_an_environment_of_another(download):
    (other := download / ".venv/bin/python").parent.mkdir(parents=True)
    other.write_text(f"""#!/bin/sh\nexec {sys.executable} -c "import sys; sys.version_info = (3, 13, 0); $2"\n""")
    other.chmod(0o755)
    assert "needs Python 3.14" in run(download, "sh", "run", "true", fails=True, PYTHON=str(other))
    # Without an index the install stops at once, but only after the environment is made.
    run(download, "sh", "run", "true", fails=True, PIP_NO_INDEX="1")
    assert run(download, other, "--version").startswith("Python 3.14") and (download / ".venv/pyvenv.cfg").exists()


def test_everything_installed_is_pinned():
    pins = {canonicalize_name(line.partition("==")[0]) for line in (KIT / "constraints.txt").read_text().splitlines()}
    waiting, needed = [Requirement("shortlist[test]")], set()
    while waiting:
        own = waiting.pop()
        if (key := (canonicalize_name(own.name), *sorted(own.extras))) not in needed:
            needed.add(key)
            for line in map(Requirement, metadata.requires(own.name) or ()):
                if not line.marker or any(line.marker.evaluate({"extra": extra}) for extra in ("", *own.extras)):
                    waiting.append(line)
    # PyPI's PyTorch pins its own CUDA libraries.
    loose = {name for name, *_ in needed if not name.startswith(("nvidia-", "cuda-", "triton"))} - pins
    assert loose == {"shortlist"}
