"""One likelihood engine for every model: families, the design, Newton, separation and Firth."""
