//! A node's labels, packed into two allocations because thousands of nodes are held at once.

use std::collections::BTreeMap;

use crate::api::keys;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Labels {
    text: Box<str>,
    /// For each label, where in `text` its key starts, its value starts and its value ends.
    spans: Box<[[u32; 3]]>,
    /// Each pass asks these two of every node, and reading `text` is a cache miss.
    has_hostname: bool,
    is_windows: bool,
}

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        // Most keys differ in length, which is seen without touching the text.
        let mut spans = self.spans.iter().map(|span| span.map(|at| at as usize));
        let [_, middle, end] = spans.find(|&[start, middle, _]| {
            middle - start == key.len()
                && self.text.as_bytes().get(start..middle) == Some(key.as_bytes())
        })?;
        self.text.get(middle..end)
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
        let mut text = String::new();
        let mut append = |part: &str| {
            text.push_str(part);
            text.len() as u32
        };
        let spans = pairs
            .into_iter()
            .map(|(key, value)| [append(""), append(key), append(value)])
            .collect();
        let labels = Self { text: text.as_str().into(), spans, ..Self::default() };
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
