"""A streaming item2vec recommender."""
