"""HLO text to a tree, and back."""
