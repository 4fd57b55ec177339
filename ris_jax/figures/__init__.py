"""The figures of the three papers, and the verdicts on their claims."""
