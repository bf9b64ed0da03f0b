"""Notes that the API's participants leave for a bound agent."""
