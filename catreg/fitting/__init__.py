"""The statsmodels face of a fit: its model and result classes, summary, and the stock route."""
