"""Problems whose best classifier is known, and how far others are from it."""
