"""The web page at `/`: its files, and the routes that only it asks."""
