"""One module for each portal's downloads. To add a portal, write its `Portal` and list it here."""

from omics.io.sources import cbioportal, gdc, icgc, xena

PORTALS = (cbioportal.PORTAL, gdc.PORTAL, icgc.PORTAL, xena.PORTAL)
"""In the order in which they are asked."""
