"""The steps from a table to a tested model. Only this layer has access to the test rows."""
