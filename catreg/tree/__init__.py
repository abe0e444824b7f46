"""Classification trees, grown by multinomial deviance."""
