"""One module for each command. `cli.main` imports the `command` of the one that is called."""
