"""The page that `kdro solve --report` writes."""
