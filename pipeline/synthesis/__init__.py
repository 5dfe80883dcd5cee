"""Generated performances with known graphs and answers."""
