"""The relay inside the test's own process, with a chat service in memory and a scripted agent."""
