"""Voice notes. One is queued like any message with a file, and keeps its place while it is transcribed.

Its words are added to a command that exists already. They are never read as a control, or as an answer to a request.
"""
