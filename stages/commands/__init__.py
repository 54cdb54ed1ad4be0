"""The `shortlist` command: one file a subcommand, with the parser in `cli`."""
