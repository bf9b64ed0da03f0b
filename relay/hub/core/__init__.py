"""What every part of the hub needs: access, the audit, wording, names, files and records."""
