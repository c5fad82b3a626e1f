"""From clinical columns, with text and gaps, to the complete matrix that models take."""
