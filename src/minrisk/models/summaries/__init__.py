"""Raw, unsmoothed, immutable statistics that merge."""
