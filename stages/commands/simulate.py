"""`shortlist simulate`: a simulated data set in the official format."""

from argparse import Namespace

from stages.core import plugins
from stages.core.errors import InputError, nearest
from stages.simulate import Settings, simulate

MAX_SCALE = 20


def main(arguments: Namespace) -> None:
    if not 0 < arguments.scale <= MAX_SCALE or arguments.seed < 0:
        raise InputError(f"--scale must be above 0 and at most {MAX_SCALE}, and --seed not negative")
    if arguments.competition not in (known := plugins.names("stages.simulate")):
        raise InputError(f"no simulator for '{arguments.competition}'; {nearest(arguments.competition, known)}")
    folder = arguments.output or arguments.invoked_in / f"simulated-{arguments.competition}"
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: is not empty; name a new folder with --output")
    sizes = simulate(Settings(competition=arguments.competition, scale=arguments.scale, seed=arguments.seed), folder)
    print(f"Wrote {sum(sizes.values()) / 1e6:,.0f} MB of simulated data to {folder}. 'shortlist use' takes it.")
