"""From the feed to the outside. One module for each destination."""
