"""These modules hold the checks of `relay doctor`. No check starts a turn or shows a secret."""
