"""What the recommender is compared with in a replay."""
