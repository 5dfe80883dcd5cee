"""Everything that knows about the workspace: settings, stages, work cache and commands."""
