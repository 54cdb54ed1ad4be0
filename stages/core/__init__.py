"""What every step shares: settings, files, slates, scored lists and threads."""
