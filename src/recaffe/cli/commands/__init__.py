"""One module for each command. `recaffe.cli` says what such a module holds."""
