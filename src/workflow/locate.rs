//! Finds the line of an entry. serde_yaml gives positions only in errors, so one is raised there.

use std::cell::Cell;

use serde::Deserializer;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PathStep {
    Key(String),
    Index(usize),
}

/// The line of the entry at `path`, and true; or of the nearest entry above it that the text has, and false.
pub fn line(text: &str, path: &[PathStep]) -> (Option<usize>, bool) {
    let reached = Cell::new(false);
    let error = Seek { path, reached: &reached }.deserialize(serde_yaml::Deserializer::from_str(text)).err();
    (error.and_then(|error| error.location()).map(|location| location.line()), reached.get())
}

#[derive(Clone, Copy)]
struct Seek<'a> {
    path: &'a [PathStep],
    reached: &'a Cell<bool>,
}

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.reached.set(self.path.is_empty());
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if let [PathStep::Index(index), path @ ..] = self.path {
            (0..*index).try_for_each(|_| items.next_element::<IgnoredAny>().map(drop))?;
            items.next_element_seed(Seek { path, ..self })?;
        }
        Err(Error::custom("here"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while let Some(is_next_step) = entries.next_key_seed(KeySeed(self))? {
            if is_next_step {
                return entries.next_value_seed(Seek { path: &self.path[1..], ..self });
            }
            entries.next_value::<IgnoredAny>()?;
        }
        Err(Error::custom("here"))
    }
}

/// Tells whether a key is the path's next step, and raises the error if it is the last.
struct KeySeed<'a>(Seek<'a>);

impl<'de> DeserializeSeed<'de> for KeySeed<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for KeySeed<'_> {
    type Value = bool;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a key")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<bool, E> {
        match self.0.path {
            [PathStep::Key(last)] if last == key => {
                self.0.reached.set(true);
                Err(E::custom("here"))
            }
            path => Ok(matches!(path.first(), Some(PathStep::Key(next)) if next == key)),
        }
    }
}
