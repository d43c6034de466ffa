"""Whether an edit keeps the meaning: the guard in the search, and the verdict after it."""
