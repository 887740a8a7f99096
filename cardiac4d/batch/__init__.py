"""Every study in a folder, on a Dask cluster, to a results folder each and one table."""
