"""Learning algorithms. They know the environment protocol and nothing of radio."""
