"""The one model under every competition: its rules, its tables, the cut and the layout of a submission."""
