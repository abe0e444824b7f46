"""Fits as tables for papers."""
