//! A link to a page of the console. All pages lie in one folder, so links are relative and hold no part of the secret.

use std::fmt;

use serde::Deserialize;
use url::form_urlencoded;

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct PageLink {
    page: String,
    query: Vec<(String, String)>,
    anchor: String,
}

impl PageLink {
    pub fn to(page: &str) -> Self {
        Self {
            page: page.to_owned(),
            query: Vec::new(),
            anchor: String::new(),
        }
    }

    /// With `key` set to `value`, or without it if that is empty.
    pub fn with(&self, key: &str, value: impl ToString) -> Self {
        let mut link = self.clone();
        let value = value.to_string();
        link.query.retain(|(other, _)| other != key);
        link.query
            .extend((!value.is_empty()).then(|| (key.to_owned(), value)));
        link
    }

    pub fn with_any(&self, key: &str, value: Option<impl ToString>) -> Self {
        self.with(
            key,
            value.map(|value| value.to_string()).unwrap_or_default(),
        )
    }

    /// To that page of a list, counted from 0.
    pub fn on_page(&self, page: u16) -> Self {
        self.with_any("page", (page > 0).then_some(page))
    }

    pub fn at(self, anchor: impl ToString) -> Self {
        Self {
            anchor: anchor.to_string(),
            ..self
        }
    }
}

impl fmt::Display for PageLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.page)?;
        if !self.query.is_empty() {
            write!(
                f,
                "?{}",
                form_urlencoded::Serializer::new(String::new())
                    .extend_pairs(&self.query)
                    .finish()
            )?;
        }
        if !self.anchor.is_empty() {
            write!(
                f,
                "#{}",
                form_urlencoded::byte_serialize(self.anchor.as_bytes()).collect::<String>()
            )?;
        }
        Ok(())
    }
}

/// A form says where to go back to. That can only be a page of ours.
impl TryFrom<String> for PageLink {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (text, anchor) = text.split_once('#').unwrap_or((&text, ""));
        let (page, query) = text.split_once('?').unwrap_or((text, ""));
        if page.is_empty() || !page.bytes().all(|byte| byte.is_ascii_lowercase()) {
            return Err("that is not a page of the console");
        }
        Ok(Self {
            query: form_urlencoded::parse(query.as_bytes())
                .into_owned()
                .collect(),
            ..Self::to(page).at(anchor)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(skillhost_shared::seeded!())]

        #[test]
        fn no_link_leaves_the_folder(text in "[a-z]{0,3}[a/:.?#&=%\\\\\r\n搜]{0,12}") {
            let base = url::Url::parse("http://127.0.0.1:1/prefix/skills").unwrap();
            if let Ok(link) = PageLink::try_from(text) {
                prop_assert!(link.to_string().bytes().all(|byte| byte.is_ascii_graphic()));
                prop_assert!(base.join(&link.to_string()).unwrap().as_str().starts_with("http://127.0.0.1:1/prefix/"));
            }
        }
    }
}
