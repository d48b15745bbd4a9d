"""How one operator divides among devices. Plain arithmetic on shapes, so the API can list it."""
