"""Values as pictures: points for the pages, and image files."""
