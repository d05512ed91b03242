//! A node's labels. Thousands of nodes have nearly the same ones, so each text is held once: that
//! saves memory, and a walk over all nodes finds the texts in the processor's cache.

use std::collections::BTreeMap;

use internment::ArcIntern;

use crate::api::keys;

type Text = ArcIntern<String>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Labels {
    pairs: Box<[(Text, Text)]>,
    /// Each pass asks these two of every node, and reading `pairs` is a cache miss.
    has_hostname: bool,
    is_windows: bool,
}

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.pairs.iter().find(|(held, _)| held.as_str() == key).map(|(_, value)| value.as_str())
    }

    pub fn has_hostname(&self) -> bool {
        self.has_hostname
    }

    pub fn is_windows(&self) -> bool {
        self.is_windows
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Labels {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(pairs: I) -> Self {
        let share = |(key, value)| (Text::from_ref(key), Text::from_ref(value));
        let labels = Self { pairs: pairs.into_iter().map(share).collect(), ..Self::default() };
        Self {
            has_hostname: labels.get(keys::HOSTNAME).is_some(),
            is_windows: labels.get(keys::OS) == Some("windows"),
            ..labels
        }
    }
}

impl From<&BTreeMap<String, String>> for Labels {
    fn from(labels: &BTreeMap<String, String>) -> Self {
        labels.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()
    }
}
