"""Work on the parts of a stream where they are. Only this package imports Dask."""
