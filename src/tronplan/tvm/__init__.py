"""The TRON virtual machine: the interpreter, its energy table and its precompiles. No I/O."""
