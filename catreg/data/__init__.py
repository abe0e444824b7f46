"""From a frame in any of the three shapes to checked counts, strata and covariate patterns."""
