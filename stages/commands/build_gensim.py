"""`shortlist build-gensim`: install gensim, which has no wheel for this Python, from its source release.

It needs only the standard library, so that `./run` can build while it installs the rest.
"""

import os
import subprocess
import sys
import tarfile
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

_RELEASE = "gensim-4.4.0"


def _pip(*arguments: str | Path) -> None:
    # gensim's arithmetic is BLAS's, so more optimisation would only lengthen the build.
    flags = {"CFLAGS": "-O1", "CXXFLAGS": "-O1"}
    if subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], env=flags | os.environ).returncode:
        sys.exit("error: gensim was not built. Only word2vec needs it; it takes a C++ compiler and Python's headers")


def _mend(source: Path) -> None:
    """The release's C files are too old to compile, and without them Cython writes new ones.

    The release lacks the Cython source of its edit distance, so that part is left out.
    """
    for cython in source.rglob("*.pyx"):
        for suffix in (".c", ".cpp"):
            cython.with_suffix(suffix).unlink(missing_ok=True)
    for name, word in (("setup.py", "fastss"), ("gensim/similarities/__init__.py", "levenshtein")):
        lines = (source / name).read_bytes().splitlines(keepends=True)
        (source / name).write_bytes(b"".join(line for line in lines if word.encode() not in line))


def main(_arguments: object = None) -> None:
    if find_spec("gensim"):
        return
    print("Building gensim for the word2vec retriever; it takes about a minute.", file=sys.stderr)
    with TemporaryDirectory() as name:
        _pip("download", "--no-deps", "--no-binary", "gensim", "--dest", name, _RELEASE.replace("-", "=="))
        with tarfile.open(Path(name, f"{_RELEASE}.tar.gz")) as archive:
            archive.extractall(name)
        _mend(source := Path(name, _RELEASE))
        _pip("install", "--no-deps", source)


if __name__ == "__main__":
    main()
