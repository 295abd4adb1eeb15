package report

// NoticeKind is something that users should hear of although it is no failure.
type NoticeKind string

// The kinds.
const (
	// Reloading is a reload that nobody asked for.
	Reloading NoticeKind = "reloading"
	// ReshapingNotice is a rewrite of a table from its own files.
	ReshapingNotice NoticeKind = "reshaping"
	// TableDropped is a drop that the login can prove.
	TableDropped NoticeKind = "table_dropped"
	// FolderChanged is a table that has left a folder behind.
	FolderChanged NoticeKind = "folder_changed"
	// RetentionEnding is a paused table near its deadline, or past it.
	RetentionEnding NoticeKind = "retention_ending"
)

// Notice is one such event on one table.
type Notice struct {
	Kind    NoticeKind
	Table   Name
	Message string
}
