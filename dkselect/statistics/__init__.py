"""What is measured over all rows: each file has a step for one block, a merge and a finish."""
