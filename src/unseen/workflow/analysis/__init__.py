"""What a finished study derives from its development rows, without its test rows."""
