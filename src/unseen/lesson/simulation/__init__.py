"""The simulated students and their polynomial fits, shared by the lesson and the explorer."""
