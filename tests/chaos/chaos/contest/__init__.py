"""The chaos run: the competition under load, while a seeded schedule breaks all that it runs on."""
