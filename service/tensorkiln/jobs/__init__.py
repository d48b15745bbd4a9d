"""Jobs, the builds that they share, and the cache of finished builds."""
