"""Stages as Prefect flows, batches on a Dask cluster, and the deployment that runs `dvc repro`."""
