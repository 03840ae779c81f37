"""Networks and other learners. They take arrays and know nothing about trees."""
