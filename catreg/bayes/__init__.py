"""Posterior distributions for multinomial counts."""
