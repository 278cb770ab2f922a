"""An operator's signature, and binding a call to it. No target is involved."""
