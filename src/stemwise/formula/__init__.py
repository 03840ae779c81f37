"""Equations as expression graphs: declared or typed once, then evaluated, differentiated and printed."""
