"""The other ways to run a model, each at its best settings.

Each module is a program for the peers' own environment, where structgen is not installed. It
takes the file of an `Order`, and prints a JSON list with the text of each answer.
"""
