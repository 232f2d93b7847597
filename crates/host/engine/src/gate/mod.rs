//! An operation's side of an approval.

mod approval;

pub use self::approval::Approval;
