"""The command line, which parses options, calls the API and prints."""
