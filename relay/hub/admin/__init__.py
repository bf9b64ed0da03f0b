"""These modules hold the operator's actions. The CLI, the page and the bridges' routes all call them."""
