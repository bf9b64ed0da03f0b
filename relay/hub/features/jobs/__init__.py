"""What a job from the API needs beyond an ordinary command."""
