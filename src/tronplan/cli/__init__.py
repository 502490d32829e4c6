"""Commands and their rendering. They parse, call the library and show; they decide nothing."""
