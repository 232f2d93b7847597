//! The error codes of workspaces.

/// Why a workspace refused.
#[derive(Debug, Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum WorkspaceCode {
    /// There is no such workspace, or it is another task's.
    WorkspaceUnknown,
    /// The workspace has ended, and must be opened again before it can be used.
    WorkspaceEnded,
    /// The limits allow no workspace.
    WorkspaceRefused,
    /// The folder and the inputs are over a workspace's limits.
    WorkspaceTooLarge,
    /// A workspace's record cannot be read.
    WorkspaceDamaged,
    /// The path leads out of the workspace, or is not a regular file or a folder.
    PathRefused,
    /// The text to replace is not in the file exactly once.
    EditMismatch,
    /// No save of the workspace can be undone.
    NothingToUndo,
}
