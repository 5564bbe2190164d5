"""The other ways to run a model, each at its best settings.

Each module is a program that imports nothing of structgen. It takes the file of an `Order`, and
prints a JSON list with the text of each answer.
"""
