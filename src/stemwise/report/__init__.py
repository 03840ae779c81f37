"""Figures, HTML reports and workbooks."""
