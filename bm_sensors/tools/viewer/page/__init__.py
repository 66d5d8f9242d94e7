"""The page that the browser runs. Its files are served as they are, with no build step."""
