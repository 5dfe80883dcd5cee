"""The stages of dvc.yaml. Each module has `run(workspace, display, executor)`."""
