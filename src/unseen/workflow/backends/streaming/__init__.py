"""The backend for tables that exceed memory."""
