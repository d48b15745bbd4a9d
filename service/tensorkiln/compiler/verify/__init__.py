"""`verify=true`: run what was built, and compare its values with those of XLA."""
