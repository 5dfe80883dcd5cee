"""SHRIKE (arXiv 2511.23304) and its two-stage trainer. Equation numbers are the paper's."""
