"""From the feed to the outside. A folder for each destination."""
