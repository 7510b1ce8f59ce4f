"""Column type inference, and parsing of numbers and dates."""
