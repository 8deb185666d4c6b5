"""Whether a model may ship: waivers, approvals, the files behind a run, and what changed since another."""
