"""Learners that take arrays and know nothing about trees. `registry.fit_learner` calls any of them by name."""
