"""Optical character recognition: the words in a picture, found by Tesseract."""
