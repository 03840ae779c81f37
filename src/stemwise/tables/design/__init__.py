"""The columns of a plot file that no plain header names. Their values may raise a question, and never answer one."""
