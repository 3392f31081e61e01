"""One module a subcommand. Each has `run(options)`, which returns an `Answer`."""
