"""One module for each portal's downloads."""
