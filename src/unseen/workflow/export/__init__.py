"""The parts of an exported model: its code, its fitted state and its entry point."""
