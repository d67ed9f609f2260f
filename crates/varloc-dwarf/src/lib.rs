//! Writes DWARF with gimli. A host that owns its unit needs only [`location`].

pub mod location;
