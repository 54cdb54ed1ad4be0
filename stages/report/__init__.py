"""Report: the analyses, their plots and the page that shows them."""
