"""The training loop, evaluation, statistics, checkpoints and result files."""
