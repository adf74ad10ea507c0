"""The fault suite: processes die and freeze under load, and an audit then looks for harm. See docs/faults.md."""
