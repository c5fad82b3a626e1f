"""One module for each portal's downloads. To add a portal, write its `Portal` and list it here."""

from omics.io.sources import arrayexpress, biotab, cbioportal, gdc, geo, icgc, xena

PORTALS = tuple(source.PORTAL for source in (cbioportal, gdc, biotab, geo, arrayexpress, icgc, xena))
"""In the order in which they are asked."""
