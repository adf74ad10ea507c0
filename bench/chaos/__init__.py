"""The fault suite: it kills and freezes processes under load, then audits the run. See docs/concepts/faults.md."""
