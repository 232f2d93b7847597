//! The markup that pages share. Maud escapes every value; outside text also goes through `one_line` or `multi_line`,
//! so that no character hides or reorders another.

pub mod card;
pub mod code;
mod diff;
pub mod documents;
pub mod files;
mod highlight;
mod layout;
mod parts;

pub use self::layout::{Area, HtmlPage, failure, refusal};
pub use self::parts::{
    Tone, badge, blurb, button, choice, empty, field, filter_field, heading, moment, notice, pager,
    sentence, time_left,
};
