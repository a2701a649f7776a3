"""The template language: parsing, checking and evaluating. Nothing here does input or output."""
