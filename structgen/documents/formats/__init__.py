"""One module for each file format, and the dispatch that runs them in a child process."""
