"""Study directories, checkpoints and the test-set registry. Nothing here uses pickle."""
