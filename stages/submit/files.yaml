# The one or two submission files of the data in use, which DVC must know in advance. `shortlist use` writes this.
submission_files:
  next_item: [leaderboard.csv, final.csv]
  shown_list: [submission.csv]
