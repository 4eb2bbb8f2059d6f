"""Graphs as input: edge lists, and the random walks that are learnt in their place."""
