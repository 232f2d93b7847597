//! Whom an operation works for.

/// Who is asking. A model gets no local source, no hidden file and no text of a disabled skill.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// A person, on the command line or in the console.
    Person,
    /// A model, through a tool.
    Model,
}
