"""The subcommands, one a module. Each parses its options, calls the API and prints."""
