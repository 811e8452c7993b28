"""The work behind the views. It runs off the UI thread and publishes immutable snapshots."""
