"""Scoring a task's answers against labels."""
