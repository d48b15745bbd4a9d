"""The compilers that turn StableHLO into a module that runs."""
