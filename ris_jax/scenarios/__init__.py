"""Problems to solve: their draws, environments, baselines and scores."""
