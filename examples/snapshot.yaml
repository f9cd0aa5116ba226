# With --source, publishes the rows that the tables already hold, and then their changes.
defaults:
  source:
    start: snapshot
