"""A workspace: a folder with dvc.yaml and params.yaml, and how one is made."""
