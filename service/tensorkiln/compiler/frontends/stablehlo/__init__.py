"""StableHLO as text, bytecode or a portable artifact."""
