"""Rank: tree and network rankers behind one interface, which knows only slates."""
