"""The `shortlist` command."""

from shortlist import find_workspace, kit, use_stages_of


def main() -> None:
    workspace = find_workspace()
    use_stages_of(workspace or kit())
    from stages.commands.cli import run

    run(workspace, kit())


if __name__ == "__main__":
    main()
